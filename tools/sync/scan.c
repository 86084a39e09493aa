#include "tools/sync/scan.h"

#include "tools/common/decode.h"
#include "tools/common/file_record.h"
#include "tools/common/own_store.h"
#include "tools/common/pairs.h"
#include "tools/sync/ignore.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define IGNORE_FILE_LIMIT ((size_t)1 << 20)
#define LAYERS_MAX 32

/*
 * The rules in force in a directory. A later layer overrules an earlier one: git's is the first,
 * and each .vecfsignore on the way down adds one. NULL is a layer that no longer applies.
 */
struct layers {
	struct rules *rules[LAYERS_MAX];
	size_t count;
};

struct scan {
	const struct source_folder *source;
	const struct scan_options *options;
	const struct scope *scope;
	const struct scan_handler *handler;
	struct rules *excludes;	 /* overrules every layer */
	struct stat own_dirs[2]; /* the user's store and sync's state, which change at each pass */
	struct buffer path;	 /* of the entry at hand */
	struct buffer id;
};

struct listing {
	struct candidate *entries;
	uint32_t *ignored_by; /* for each entry, a bit for each layer */
	size_t count, capacity;
	bool has_repository, has_ignore_file;
};

static void listing_finish(struct listing *listing)
{
	for (size_t i = 0; i < listing->count; i++)
		free(listing->entries[i].name);
	free(listing->entries);
	free(listing->ignored_by);
}

static void directory_close(DIR **directory)
{
	if (*directory)
		closedir(*directory);
}

/* Directories come last, so that each kind goes to git in one piece. */
static int compare_entries(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return a->is_directory != b->is_directory ? a->is_directory - b->is_directory
						  : strcmp(a->name, b->name);
}

static bool is_in_scope(struct scan *scan, const char *name)
{
	if (scan->scope->is_whole)
		return true;
	buffer_truncate(&scan->id, 0);
	file_id_add(&scan->id, buffer_span(&scan->path));
	file_id_add(&scan->id, span_of(name));
	return scan->id.failed || scope_contains(scan->scope, buffer_span(&scan->id)) ||
	       scope_leads_through(scan->scope, buffer_span(&scan->id));
}

static int list_entry(struct scan *scan, DIR *directory, const struct dirent *entry,
		      struct listing *listing, struct error *err)
{
	const char *name = entry->d_name;
	unsigned type = entry->d_type;
	struct stat st;

	if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
		return 0;
	listing->has_ignore_file |= strcmp(name, IGNORE_FILE) == 0;
	if (strcmp(name, ".git") == 0) {
		listing->has_repository = true;
		return 0;
	}
	if ((name[0] == '.' && !scan->options->takes_hidden) || !is_in_scope(scan, name))
		return 0;
	/* If stat fails here, it fails again for the file, which reports that. */
	if (type == DT_UNKNOWN)
		type = fstatat(dirfd(directory), name, &st, AT_SYMLINK_NOFOLLOW) < 0
			       ? DT_REG
			       : IFTODT(st.st_mode);
	if (type != DT_REG && type != DT_DIR)
		return 0;
	if (listing->count == listing->capacity) {
		size_t capacity = 2 * listing->capacity + 16;
		void *entries = reallocarray(listing->entries, capacity, sizeof(*listing->entries));

		if (!entries)
			return error_nomem(err);
		listing->entries = entries;
		listing->capacity = capacity;
	}
	char *copy = strdup(name);

	if (!copy)
		return error_nomem(err);
	listing->entries[listing->count++] = (struct candidate){copy, type == DT_DIR, VERDICT_NONE};
	return 0;
}

static int list_directory(struct scan *scan, DIR *directory, struct listing *listing,
			  struct error *err)
{
	for (;;) {
		errno = 0;
		const struct dirent *entry = readdir(directory);

		if (!entry && errno)
			return error_errno(err, "cannot list it");
		if (!entry)
			break;
		if (list_entry(scan, directory, entry, listing, err) < 0)
			return error_result(err);
	}
	if (listing->count > 0)
		qsort(listing->entries, listing->count, sizeof(*listing->entries), compare_entries);
	listing->ignored_by = calloc(listing->count + 1, sizeof(*listing->ignored_by));
	return listing->ignored_by ? 0 : error_nomem(err);
}

static int read_ignore_file(struct scan *scan, int directory, struct buffer *patterns,
			    struct error *err)
{
	CLEANUP(buffer_finish) struct buffer bytes = {0};
	CLEANUP(close_fd)
	int fd = openat(directory, IGNORE_FILE, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 || read_to_end(fd, IGNORE_FILE_LIMIT, &bytes) < 0)
		return error_errno(err, "cannot read its " IGNORE_FILE);
	if (decode_text(buffer_span(&bytes), scan->source->encoding, patterns, err) < 0)
		return error_prefix(err, "in its " IGNORE_FILE ", ");
	return 0;
}

/* Leaves each entry with the verdict of the last layer that has one. */
static int judge(struct scan *scan, const struct layers *layers, struct listing *listing,
		 struct error *err)
{
	CLEANUP(free_pointer) enum verdict *final = calloc(listing->count + 1, sizeof(*final));

	if (!final)
		return error_nomem(err);
	for (size_t layer = 0; layer <= layers->count; layer++) {
		struct rules *rules = layer < layers->count ? layers->rules[layer] : scan->excludes;

		if (!rules)
			continue;
		if (rules_judge(rules, scan->path.data, listing->entries, listing->count, err) < 0)
			return error_result(err);
		for (size_t i = 0; i < listing->count; i++) {
			if (listing->entries[i].verdict != VERDICT_NONE)
				final[i] = listing->entries[i].verdict;
			if (listing->entries[i].verdict == VERDICT_IGNORED && layer < layers->count)
				listing->ignored_by[i] |= 1U << layer;
		}
	}
	for (size_t i = 0; i < listing->count; i++)
		listing->entries[i].verdict = final[i];
	return 0;
}

/* Reports the entry at hand. Only the top of the folder ends the scan. */
static int report_unreadable(struct scan *scan, struct error *err)
{
	if (scan->path.size == 0)
		return error_prefix(err, "%s: ", scan->source->path);
	if (scan->path.data[scan->path.size - 1] == '/')
		buffer_truncate(&scan->path, scan->path.size - 1);
	scan->handler->unreadable(scan->handler->context, scan->path.data, err);
	return 0;
}

static bool belongs_to_vecfs(const struct scan *scan, int fd, dev_t parent_device)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return false;
	for (size_t i = 0; i < COUNT_OF(scan->own_dirs); i++)
		if (st.st_ino == scan->own_dirs[i].st_ino && st.st_dev == scan->own_dirs[i].st_dev)
			return true;
	return st.st_dev != parent_device && faccessat(fd, ".live", F_OK, 0) == 0;
}

static int walk(struct scan *scan, int parent, const char *name, dev_t parent_device,
		struct layers layers, struct error *err);

static int visit(struct scan *scan, int directory, dev_t device, const struct candidate *entry,
		 const struct layers *layers, uint32_t ignored_by, struct error *err)
{
	struct stat st;

	buffer_printf(&scan->path, "%s%s", entry->name, entry->is_directory ? "/" : "");
	if (buffer_check(&scan->path, err) < 0 || cancel_check(scan->handler->cancel, err) < 0)
		return error_result(err);
	if (strlen(scan->source->path) + scan->path.size + 1 >= PATH_MAX) {
		error_fill(err, ENAMETOOLONG, "its path is too long for other programs to open");
		return report_unreadable(scan, err);
	}
	if (entry->is_directory) {
		struct layers below = *layers;

		/* A layer that was overruled on a directory would still ignore all within it. */
		for (size_t layer = 0; layer < below.count; layer++)
			if (ignored_by & 1U << layer)
				below.rules[layer] = NULL;
		return walk(scan, directory, entry->name, device, below, err);
	}
	if (fstatat(directory, entry->name, &st, AT_SYMLINK_NOFOLLOW) < 0) {
		error_fill_errno(err, "cannot open it");
		return err->code == ENOENT ? 0 : report_unreadable(scan, err);
	}
	if (!S_ISREG(st.st_mode))
		return 0;
	return scan->handler->file(scan->handler->context, scan->path.data, &st, err);
}

static int open_git_rules(const struct scan *scan, struct rules **out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer top = {0};

	if (scan->path.size == 0)
		return rules_open_enclosing(scan->source->path, out, err);
	buffer_printf(&top, "%s/%s", scan->source->path, scan->path.data);
	return top.failed ? error_nomem(err) : rules_open_git(top.data, scan->path.data, out, err);
}

static int walk(struct scan *scan, int parent, const char *name, dev_t parent_device,
		struct layers layers, struct error *err)
{
	CLEANUP(listing_finish) struct listing listing = {0};
	CLEANUP(buffer_finish) struct buffer patterns = {0};
	CLEANUP(rules_close) struct rules *git = NULL;
	CLEANUP(rules_close) struct rules *own = NULL;
	size_t size = scan->path.size;
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	CLEANUP(directory_close) DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	struct stat st;

	/* Looking up "." needs the right to enter, which listing does not. */
	if (!directory || fstatat(fd, ".", &st, 0) < 0) {
		error_fill_errno(err, "cannot open it");
		if (!directory)
			close_fd(&fd);
		return err->code == ENOENT && size > 0 ? 0 : report_unreadable(scan, err);
	}
	if (size > 0 && belongs_to_vecfs(scan, fd, parent_device))
		return 0;
	if (scan->options->enter &&
	    scan->options->enter(scan->options->context, scan->path.data, fd, err) < 0)
		return error_result(err);
	if (list_directory(scan, directory, &listing, err) < 0 ||
	    (listing.has_ignore_file && read_ignore_file(scan, fd, &patterns, err) < 0))
		return report_unreadable(scan, err);

	if (listing.has_repository || !layers.rules[0]) {
		if (open_git_rules(scan, &git, err) < 0)
			return error_result(err);
		layers.rules[0] = git;
	}
	if (patterns.size > 0) {
		if (layers.count == LAYERS_MAX) {
			error_fill(err, ELOOP, "too many " IGNORE_FILE " files lie above it");
			return report_unreadable(scan, err);
		}
		if (rules_open_patterns(buffer_span(&patterns), scan->path.data, &own, err) < 0)
			return error_result(err);
		layers.rules[layers.count++] = own;
	}
	if (judge(scan, &layers, &listing, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < listing.count; i++) {
		buffer_truncate(&scan->path, size);
		if (listing.entries[i].verdict != VERDICT_IGNORED &&
		    visit(scan, fd, st.st_dev, &listing.entries[i], &layers, listing.ignored_by[i],
			  err) < 0)
			return error_result(err);
	}
	return 0;
}

static void scan_finish(struct scan *scan)
{
	rules_close(&scan->excludes);
	buffer_finish(&scan->path);
	buffer_finish(&scan->id);
}

int scan_folder(const struct source_folder *source, const struct scan_options *options,
		const struct scope *scope, const struct scan_handler *handler, struct error *err)
{
	CLEANUP(scan_finish) struct scan scan = {source, options, scope, handler, .excludes = NULL};

	if (own_store_path(&scan.path, err) == 0)
		stat(scan.path.data, &scan.own_dirs[0]);
	if (state_path("", &scan.path, err) == 0)
		stat(scan.path.data, &scan.own_dirs[1]);
	buffer_set(&scan.path, span_of(""));
	if (buffer_check(&scan.path, err) < 0)
		return error_result(err);
	if (options->excludes.size > 0 &&
	    rules_open_patterns(options->excludes, "", &scan.excludes, err) < 0)
		return error_result(err);
	return walk(&scan, source->fd, ".", 0, (struct layers){.count = 1}, err);
}
