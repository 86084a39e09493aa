#include "tools/import/target.h"

#include "index/base/json_tree.h"
#include "store/format/name.h"
#include "tools/common/client.h"

#include <assert.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define DIRECTORY (O_PATH | O_DIRECTORY | O_CLOEXEC)
#define LEVELS 3 /* tenant, database and collection */

/*
 * Whether a directory is the top of a mount. It does not look inside .live/, which only the user
 * who mounted may enter.
 */
static bool is_mount(int fd)
{
	return faccessat(fd, ".live", F_OK, 0) == 0 && faccessat(fd, ".snapshots/", F_OK, 0) == 0;
}

int target_open_mount(const char *path, struct error *err)
{
	int fd = open(path, DIRECTORY);

	if (fd < 0)
		return error_errno(err, "cannot open the mount %s", path);
	if (is_mount(fd))
		return fd;
	close(fd);
	return error_set(err, EINVAL,
			 "%s is not the top of a mount; make one with `vecfs mount STORE MOUNT`",
			 path);
}

int target_enter(int parent, const char *name, struct error *err)
{
	if (faccessat(parent, name, F_OK, 0) < 0 && mkdirat(parent, name, 0777) < 0 &&
	    errno != EEXIST)
		return error_errno(err, "cannot make the directory %s", name);

	int fd = openat(parent, name, DIRECTORY);
	return fd < 0 ? error_errno(err, "cannot open the directory %s", name) : fd;
}

/* Whether a directory lies exactly `depth` levels below the top of a mount. */
static bool is_at_depth(int fd, size_t depth)
{
	static const char *const up[LEVELS] = {".", "..", "../.."};

	assert(depth < LEVELS);
	CLEANUP(close_fd) int top = openat(fd, up[depth], DIRECTORY);

	return top >= 0 && is_mount(top);
}

/* Makes the missing directories, but only if the path would then be a collection in a mount. */
static int make_collection(const char *path, size_t *made, struct error *err)
{
	CLEANUP(free_pointer) char *copy = strdup(path);
	CLEANUP(close_fd) int fd = -1;
	const char *names[LEVELS];
	char *rest = copy;
	size_t missing = 0;

	if (!copy)
		return error_nomem(err);
	while (fd < 0 && missing < LEVELS) {
		names[missing++] = basename(rest);
		rest = dirname(rest);
		fd = open(rest, DIRECTORY);
	}
	if (fd < 0 || !is_at_depth(fd, LEVELS - missing))
		return error_set(err, ENOENT,
				 "%s is not a collection: give MOUNT/TENANT/DATABASE/COLLECTION",
				 path);
	*made += missing;
	while (missing) {
		CLEANUP(close_fd) int parent = fd;

		fd = target_enter(parent, names[--missing], err);
		if (fd < 0)
			return fd;
	}
	return 0;
}

int target_open_collection(const char *path, size_t *made, struct error *err)
{
	if (access(path, F_OK) < 0 && errno == ENOENT && make_collection(path, made, err) < 0)
		return error_result(err);
	return client_open_collection(path, err);
}

void target_remove_made(const char *path, size_t made)
{
	CLEANUP(free_pointer) char *copy = strdup(path);

	for (char *rest = copy; rest && made > 0 && rmdir(rest) == 0; made--)
		rest = dirname(rest);
}

static int read_file(int collection, const char *name, struct buffer *out, struct error *err)
{
	CLEANUP(close_fd) int fd = openat(collection, name, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_errno(err, "cannot open the collection's %s", name);
	return client_check_uncached(fd, err) < 0 ? error_result(err) : client_read(fd, out, err);
}

int target_read_json(int collection, const char *name, json_t **out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};

	if (read_file(collection, name, &text, err) < 0)
		return error_result(err);
	if (json_tree_parse(buffer_span(&text), JSON_ALLOW_NUL, JSON_TREE_UNLIMITED, out, NULL) ==
	    -ENOMEM)
		return error_nomem(err);
	return *out ? 0 : error_set(err, EIO, "cannot parse the collection's %s", name);
}

int target_count(int collection, uint64_t *records, struct error *err)
{
	json_auto_t *stats = NULL;

	if (target_read_json(collection, ".live/stats.json", &stats, err) < 0)
		return error_result(err);
	*records = (uint64_t)json_integer_value(json_object_get(stats, "records"));
	return 0;
}

int target_configure(int collection, json_t *settings, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	json_auto_t *before = NULL;

	if (target_read_json(collection, "config.json", &before, err) < 0)
		return error_result(err);
	json_auto_t *after = json_deep_copy(before);
	if (json_tree_print(settings, &text, err) < 0 ||
	    json_object_update_recursive(after, settings) < 0)
		return error_nomem(err);
	if (json_equal(before, after))
		return 0; /* a write would still move the file's time */

	CLEANUP(close_fd)
	int fd = openat(collection, "config.json", O_WRONLY | O_TRUNC | O_CLOEXEC);
	if (fd < 0)
		return error_errno(err, "cannot open the collection's config.json");
	return client_write(fd, buffer_span(&text), err) < 0 ? error_result(err)
							     : client_confirm_writes(fd, err);
}

int target_fetch(int collection, struct span id, struct record *record, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	char name[NAME_SIZE], path[sizeof("records/") + NAME_SIZE];

	name_from_id(id, name);
	snprintf(path, sizeof(path), "records/%s", name);
	if (read_file(collection, path, &text, err) < 0)
		return err->code == ENOENT ? 0 : error_result(err);
	return record_parse(buffer_span(&text), record, err) < 0 ? error_result(err) : 1;
}
