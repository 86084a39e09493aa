#include "tools/common/child.h"

#include <assert.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static bool set_limit(int resource, size_t value)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return false;
	if (value < limit.rlim_cur)
		limit.rlim_cur = value;
	return setrlimit(resource, &limit) == 0;
}

/* Runs in the new process. It returns only if something fails, with errno set. */
static void become(const struct child *child)
{
	static const int restored[] = {SIGPIPE, SIGALRM, SIGXFSZ};
	sigset_t none;

	for (int stream = 0; stream < 3; stream++) {
		int fd = child->streams[stream];

		if (dup2(fd < 0 ? open("/dev/null", O_RDWR | O_CLOEXEC) : fd, stream) < 0)
			return;
	}
	if (child->folder && chdir(child->folder) < 0)
		return;
	if (child->is_shielded && (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0))
		return;
	if (child->memory && !(set_limit(RLIMIT_AS, child->memory) && set_limit(RLIMIT_CORE, 0)))
		return;
	if (child->output && !set_limit(RLIMIT_FSIZE, child->output))
		return;
	for (size_t i = 0; i < COUNT_OF(restored); i++)
		signal(restored[i], SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	alarm(child->seconds);
	execvp(child->argv[0], (char *const *)child->argv);
}

pid_t child_start(const struct child *child, struct error *err)
{
	int ends[2];
	int code = 0;

	/* A successful exec closes this pipe, and a failed one sends its errno through it. */
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_errno(err, "cannot run %s", child->argv[0]);
	CLEANUP(close_fd) int report = ends[0];
	pid_t pid = fork();

	if (pid == 0) {
		become(child);
		code = errno;
		_exit(write(ends[1], &code, sizeof(code)) < 0 ? 126 : 127);
	}
	if (pid < 0)
		code = errno;
	close(ends[1]);
	if (pid > 0 && TEMP_FAILURE_RETRY(read(report, &code, sizeof(code))) > 0)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	errno = code;
	return code ? error_errno(err, "cannot run %s", child->argv[0]) : pid;
}

int child_run(const struct child *child, struct error *err)
{
	pid_t pid = child_start(child, err);
	int status;

	if (pid < 0)
		return pid;
	while (waitpid(pid, &status, 0) < 0) {
		if (errno != EINTR)
			return error_errno(err, "cannot wait for %s", child->argv[0]);
		kill(pid, child->is_shielded ? SIGKILL : SIGTERM);
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
		return error_set(err, EINTR, "interrupted");
	}
	return status;
}

int child_run_vecfs(const char *const *arguments, struct error *err)
{
	/* By its own name, so that a daemon shows as vecfs in a list of processes. */
	CLEANUP(free_pointer) char *self = realpath("/proc/self/exe", NULL);
	const char *argv[16] = {self};

	if (!self)
		return error_errno(err, "cannot find this program in /proc");
	for (size_t i = 0; arguments[i]; i++) {
		assert(i + 2 < COUNT_OF(argv));
		argv[i + 1] = arguments[i];
	}
	int status = child_run(
		&(struct child){.argv = argv, .streams = {-1, STDERR_FILENO, STDERR_FILENO}}, err);

	return status <= 0 ? status : error_set(err, ECHILD, "'vecfs %s' failed", arguments[0]);
}

int memory_file_create(struct span content, struct error *err)
{
	int fd = memfd_create("vecfs", MFD_CLOEXEC);

	if (fd >= 0 && write_fully(fd, content) == 0 && lseek(fd, 0, SEEK_SET) == 0)
		return fd;
	error_fill_errno(err, "cannot make a file in memory");
	close_fd(&fd);
	return error_result(err);
}

int memory_file_read(int fd, struct buffer *out, struct error *err)
{
	if (lseek(fd, 0, SEEK_SET) < 0 || read_to_end(fd, SIZE_MAX, out) < 0)
		return error_errno(err, "cannot read a file in memory");
	return 0;
}
