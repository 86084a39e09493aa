#include "tools/sync/ignore.h"

#include "tools/common/child.h"
#include "tools/common/decode.h"
#include "tools/common/pairs.h"
#include "tools/common/path.h"
#include "tools/common/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Git needs a repository. Where there is none, it is given this empty one, in the state folder. */
#define EMPTY_REPOSITORY "empty.git"
/* So many bytes of questions always fit in the socket, so asking never waits for git to read. */
#define QUESTIONS_SIZE ((size_t)16 << 10)

/* One `git check-ignore`. */
struct checker {
	pid_t pid;
	FILE *answers; /* its descriptor takes the questions too */
	int complaints;
	char *field;
	size_t field_capacity;
};

struct rules {
	struct checker files;
	/*
	 * Patterns that are not on disk are tried in an empty work tree, where git cannot see what
	 * is a directory. So directories go to a second git, whose patterns end in no slash.
	 */
	struct checker directories;
	size_t base_size;     /* to take off the front of a path within the scan */
	struct buffer prefix; /* and to put there: the way down from the repository's top */
};

static int find_empty_repository(struct buffer *path, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer part = {0};

	if (state_path(EMPTY_REPOSITORY "/HEAD", &part, err) < 0)
		return error_result(err);
	if (access(part.data, F_OK) < 0) {
		CLEANUP(close_fd) int lock = state_lock(EMPTY_REPOSITORY ".lock", NULL, err);

		if (lock < 0 || state_path(EMPTY_REPOSITORY "/objects/", &part, err) < 0 ||
		    path_make_parents(part.data, S_IRWXU, err) < 0 ||
		    state_path(EMPTY_REPOSITORY "/refs/", &part, err) < 0 ||
		    path_make_parents(part.data, S_IRWXU, err) < 0 ||
		    state_write(EMPTY_REPOSITORY "/HEAD", span_of("ref: refs/heads/main\n"), err) <
			    0)
			return error_result(err);
	}
	return state_path(EMPTY_REPOSITORY, &part, err) < 0 ? error_result(err)
							    : path_resolve(part.data, path, err);
}

static void checker_finish(struct checker *checker, bool passes_on_warnings)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	struct error ignored;

	if (checker->pid <= 0)
		return;
	kill(checker->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(checker->pid, NULL, 0));
	if (passes_on_warnings && memory_file_read(checker->complaints, &text, &ignored) == 0)
		for (struct span rest = buffer_span(&text); rest.size > 0;) {
			struct span line = take_line(&rest);

			say("git: %.*s", (int)line.size, line.data);
		}
	if (checker->answers)
		fclose(checker->answers);
	close(checker->complaints);
	free(checker->field);
	*checker = (struct checker){0};
}

/* Returns a descriptor, and keeps its variable's cleanup from closing it. */
static int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/* `setting` is one of git's, as after -c. */
static int checker_start(struct checker *checker, const char *repository, const char *work_tree,
			 const char *setting, struct error *err)
{
	const char *const argv[] = {"git",     "--git-dir", repository,	    "--work-tree=.",
				    "-c",      setting,	    "check-ignore", "--no-index",
				    "--stdin", "-z",	    "--verbose",    "--non-matching",
				    NULL};
	CLEANUP(close_fd) int complaints = memory_file_create(span_of(""), err);
	int ends[2];

	if (complaints < 0)
		return complaints;
	if (setenv("GIT_FLUSH", "1", true) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "cannot run git");
	CLEANUP(close_fd) int ours = ends[0];
	CLEANUP(close_fd) int theirs = ends[1];
	pid_t pid = child_start(&(struct child){.argv = argv,
						.streams = {theirs, theirs, complaints},
						.folder = work_tree,
						.is_shielded = true},
				err);

	if (pid == -ENOENT)
		return error_set(err, ENOENT, "the ignore rules need git, which is not installed");
	if (pid < 0)
		return pid;
	*checker = (struct checker){
		.pid = pid, .answers = fdopen(ours, "r"), .complaints = take_fd(&complaints)};
	if (!checker->answers)
		return error_nomem(err);
	take_fd(&ours); /* the stream closes it */
	return 0;
}

static int checker_failure(struct error *err)
{
	return errno == EINTR ? error_set(err, EINTR, "interrupted")
			      : error_set(err, EIO, "git cannot apply the ignore rules");
}

static int checker_send(struct checker *checker, const struct buffer *questions, struct error *err)
{
	if (questions->failed)
		return error_nomem(err);
	if (write_fully(fileno(checker->answers), buffer_span(questions)) < 0)
		return checker_failure(err);
	return 0;
}

/* An answer has four fields: the ignore file, the line, the pattern and the path. */
static int checker_receive(struct checker *checker, enum verdict *verdict, struct error *err)
{
	for (int field = 0; field < 4; field++) {
		errno = 0;
		ssize_t size =
			getdelim(&checker->field, &checker->field_capacity, '\0', checker->answers);

		if (size <= 0 || checker->field[size - 1] != '\0')
			return checker_failure(err);
		if (field == 2)
			*verdict = size == 1		      ? VERDICT_NONE
				   : checker->field[0] == '!' ? VERDICT_INCLUDED
							      : VERDICT_IGNORED;
	}
	return 0;
}

/* The leading ./ keeps a name that starts with a colon from being read as magic. */
static void add_question(struct buffer *questions, const char *prefix, const char *directory,
			 const char *name)
{
	buffer_add_text(questions, "./");
	buffer_add_text(questions, prefix);
	buffer_add_text(questions, directory);
	buffer_add(questions, name, strlen(name) + 1);
}

static int checker_ask(struct checker *checker, const char *path, enum verdict *verdict,
		       struct error *err)
{
	CLEANUP(buffer_finish) struct buffer question = {0};

	add_question(&question, "", "", path);
	if (checker_send(checker, &question, err) < 0)
		return error_result(err);
	return checker_receive(checker, verdict, err);
}

static int rules_create(const char *base, struct rules **out, struct error *err)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return error_nomem(err);
	(*out)->base_size = strlen(base);
	buffer_add_text(&(*out)->prefix, "");
	return buffer_check(&(*out)->prefix, err);
}

static bool has_repository(const char *top)
{
	CLEANUP(close_fd) int fd = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd >= 0 && faccessat(fd, ".git", F_OK, 0) == 0;
}

int rules_open_git(const char *top, const char *base, struct rules **out, struct error *err)
{
	static const char setting[] = "core.fsmonitor=false";
	CLEANUP(buffer_finish) struct buffer empty = {0};
	enum verdict verdict;

	if (rules_create(base, out, err) < 0)
		return error_result(err);
	struct checker *checker = &(*out)->files;

	if (has_repository(top)) {
		if (checker_start(checker, ".git", top, setting, err) < 0)
			return error_result(err);
		int rc = checker_ask(checker, ".gitignore", &verdict, err);

		if (rc != -EIO)
			return rc;
		/* Something that is only named .git, or a work tree whose repository is gone. */
		checker_finish(checker, false);
	}
	if (find_empty_repository(&empty, err) < 0)
		return error_result(err);
	return checker_start(checker, empty.data, top, setting, err);
}

int rules_open_enclosing(const char *top, struct rules **out, struct error *err)
{
	CLEANUP(free_pointer) char *above = strdup(top);
	enum verdict verdict = VERDICT_NONE;

	if (!above)
		return error_nomem(err);
	while (*above && !has_repository(above))
		*strrchr(above, '/') = '\0';
	if (!*above || strcmp(above, top) == 0)
		return rules_open_git(top, "", out, err);

	const char *way_down = top + strlen(above) + 1;
	if (rules_open_git(above, "", out, err) < 0 ||
	    checker_ask(&(*out)->files, way_down, &verdict, err) < 0)
		return error_result(err);
	if (verdict == VERDICT_IGNORED) {
		rules_close(out);
		return rules_open_git(top, "", out, err);
	}
	buffer_printf(&(*out)->prefix, "%s/", way_down);
	return buffer_check(&(*out)->prefix, err);
}

static int start_on_patterns(struct checker *checker, struct span patterns, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer empty = {0};
	CLEANUP(buffer_finish) struct buffer work_tree = {0};
	CLEANUP(close_fd) int file = memory_file_create(patterns, err);
	char setting[64];

	if (file < 0 || find_empty_repository(&empty, err) < 0)
		return error_result(err);
	buffer_printf(&work_tree, "%s/objects", empty.data);
	if (work_tree.failed)
		return error_nomem(err);
	if (fcntl(file, F_SETFD, 0) < 0)
		return error_errno(err, "cannot hand the patterns to git");
	snprintf(setting, sizeof(setting), "core.excludesFile=/proc/self/fd/%d", file);
	return checker_start(checker, empty.data, work_tree.data, setting, err);
}

int rules_open_patterns(struct span patterns, const char *base, struct rules **out,
			struct error *err)
{
	CLEANUP(buffer_finish) struct buffer unslashed = {0};

	for (struct span rest = patterns; rest.size > 0;) {
		struct span line = take_line(&rest);
		size_t end = line.size;

		while (end > 0 && line.data[end - 1] == ' ')
			end--;
		buffer_add(&unslashed, line.data,
			   end > 0 && line.data[end - 1] == '/' ? end - 1 : line.size);
		buffer_add_text(&unslashed, "\n");
	}
	if (buffer_check(&unslashed, err) < 0 || rules_create(base, out, err) < 0 ||
	    start_on_patterns(&(*out)->files, patterns, err) < 0)
		return error_result(err);
	return start_on_patterns(&(*out)->directories, buffer_span(&unslashed), err);
}

static struct checker *checker_for(struct rules *rules, const struct candidate *candidate)
{
	return candidate->is_directory && rules->directories.pid ? &rules->directories
								 : &rules->files;
}

int rules_judge(struct rules *rules, const char *directory, struct candidate *candidates,
		size_t count, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer questions = {0};

	for (size_t asked = 0, answered = 0; answered < count;) {
		struct checker *checker = checker_for(rules, &candidates[asked]);

		buffer_truncate(&questions, 0);
		while (asked < count && questions.size < QUESTIONS_SIZE &&
		       checker_for(rules, &candidates[asked]) == checker)
			add_question(&questions, rules->prefix.data, directory + rules->base_size,
				     candidates[asked++].name);
		if (checker_send(checker, &questions, err) < 0)
			return error_result(err);
		for (; answered < asked; answered++)
			if (checker_receive(checker, &candidates[answered].verdict, err) < 0)
				return error_result(err);
	}
	return 0;
}

void rules_close(struct rules **address)
{
	struct rules *rules = *address;

	if (!rules)
		return;
	checker_finish(&rules->files, true);
	checker_finish(&rules->directories, false);
	buffer_finish(&rules->prefix);
	free(rules);
	*address = NULL;
}
