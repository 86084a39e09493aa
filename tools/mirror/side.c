#include "tools/mirror/side.h"

#include "tools/common/answer.h"
#include "tools/common/client.h"
#include "tools/common/mount_point.h"
#include "tools/common/path.h"
#include "tools/import/target.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define SNAPSHOTS "/.snapshots"

/* From the top of the mount. Its parts are names in a mount, so it is short. */
struct relative_path {
	char text[PATH_MAX];
};

static struct relative_path relative(const struct side *side, const char *below)
{
	struct relative_path path;

	snprintf(path.text, sizeof(path.text), ".%s%s", side->path.data + side->mount_size, below);
	return path;
}

/* The path from the top of the store, or of the snapshot. */
static const char *path_in_store(const struct side *side)
{
	const char *path = side->path.data + side->mount_size;

	if (span_starts_with(span_of(path), span_of(SNAPSHOTS "/")))
		return strchrnul(path + strlen(SNAPSHOTS "/"), '/');
	return path;
}

static void note_capabilities(struct side *side, const json_t *stats)
{
	const json_t *names = json_object_get(stats, "capabilities");

	for (size_t i = 0; i < json_array_size(names); i++) {
		struct span name = span_of(json_string_value(json_array_get(names, i)));

		side->has_attributes |= span_equal(name, span_of("attributes"));
		side->has_exact_values |= span_equal(name, span_of("exact_values"));
		side->has_log |= span_equal(name, span_of("log"));
	}
}

static int find_mount(struct side *side, const char *given, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer top = {0};

	buffer_set(&top, buffer_span(&side->path));
	while (!top.failed && top.size > 0) {
		if (mount_point_is_stale(top.data))
			return error_set(err, ENOTCONN, "the daemon of %s has died", top.data);
		side->root = target_open_mount(top.data, err);
		if (side->root >= 0) {
			side->mount_size = top.size;
			side->is_direct = mount_point_find(top.data, &side->store);
			if (!side->is_direct)
				buffer_set(&side->store, buffer_span(&top));
			return buffer_check(&side->store, err);
		}
		buffer_truncate(&top, (size_t)(strrchr(top.data, '/') - top.data));
	}
	return top.failed ? error_nomem(err)
			  : error_set(err, EINVAL, "%s is not in a vecfs mount; is it mounted?",
				      given);
}

int side_init(struct side *side, const char *path, struct error *err)
{
	json_auto_t *stats = NULL;
	struct error ignored;

	if (path_resolve(path, &side->path, err) < 0 || find_mount(side, path, err) < 0)
		return error_result(err);

	const char *inner = path_in_store(side);
	for (const char *at = inner; *at; at++)
		side->depth += *at == '/';
	if (side->depth > COLLECTION_DEPTH || strstr(inner, "/."))
		return error_set(
			err, EINVAL,
			"%s is not a mount, a snapshot, a tenant, a database or a collection",
			path);
	/* Only whoever mounted may read this one. Others learn the same from a collection's. */
	if (target_read_json(side->root, ".live/stats.json", &stats, &ignored) == 0)
		note_capabilities(side, stats);
	return 0;
}

void side_finish(struct side *side)
{
	close_fd(&side->root);
	buffer_finish(&side->path);
	buffer_finish(&side->store);
}

uint64_t side_hash_place(const struct side *side, const char *below)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s", path_in_store(side), below);
	return XXH3_64bits_withSeed(path, strlen(path),
				    XXH3_64bits(side->store.data, side->store.size));
}

int side_open(const struct side *side, const char *below, struct error *err)
{
	int fd = openat(side->root, relative(side, below).text, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? error_errno(err, "cannot open %s%s", side->path.data, below) : fd;
}

int side_make(const struct side *side, const char *below, mode_t mode, struct error *err)
{
	struct relative_path path = relative(side, below);

	for (char *end = path.text + 1; *end;) {
		end = strchrnul(end + 1, '/');

		bool is_last = !*end;
		*end = '\0';
		if (faccessat(side->root, path.text, F_OK, 0) < 0 &&
		    mkdirat(side->root, path.text, is_last ? mode : ACCESSPERMS) < 0 &&
		    errno != EEXIST)
			return error_errno(err, "cannot make %.*s%s", (int)side->mount_size,
					   side->path.data, path.text + 1);
		*end = is_last ? '\0' : '/';
	}
	return 0;
}

int side_remove_empty(const struct side *side, const char *below, struct error *err)
{
	if (unlinkat(side->root, relative(side, below).text, AT_REMOVEDIR) < 0)
		return error_errno(err, "cannot remove %s%s", side->path.data, below);
	return 0;
}

int side_rename(const struct side *side, const char *below, const char *new_below,
		struct error *err)
{
	if (renameat(side->root, relative(side, below).text, side->root,
		     relative(side, new_below).text) < 0)
		return error_errno(err, "cannot rename %s%s", side->path.data, below);
	return 0;
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static int list_from(const struct side *side, const char *below, int depth, json_t *tree,
		     struct error *err)
{
	struct dirent **entries = NULL;
	int count = depth == COLLECTION_DEPTH ? 0
					      : scandirat(side->root, relative(side, below).text,
							  &entries, is_visible, alphasort);

	/* One that has just gone is no failure, unless it is the top. */
	if (count < 0)
		return errno == ENOENT && *below
			       ? 0
			       : error_errno(err, "cannot list %s%s", side->path.data, below);

	int rc = json_object_set_new_nocheck(tree, below, json_integer(depth)) < 0
			 ? error_nomem(err)
			 : 0;
	for (int i = 0; i < count; i++) {
		char child[PATH_MAX];

		snprintf(child, sizeof(child), "%s/%s", below, entries[i]->d_name);
		if (rc == 0)
			rc = list_from(side, child, depth + 1, tree, err);
		free(entries[i]);
	}
	free((void *)entries);
	return rc;
}

int side_list(const struct side *side, json_t *tree, struct error *err)
{
	CLEANUP(close_fd) int top = side_open(side, "", err);

	return top < 0 ? top : list_from(side, "", side->depth, tree, err);
}

int read_file_at(int directory, const char *name, struct buffer *out, struct error *err)
{
	CLEANUP(close_fd) int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);

	buffer_set(out, span_of(""));
	if (fd < 0)
		return error_errno(err, "cannot open %s", name);
	return client_read(fd, out, err) < 0 ? error_prefix(err, "cannot read %s: ", name) : 0;
}

static uint64_t count_in(const json_t *stats, const char *member)
{
	return (uint64_t)json_integer_value(json_object_get(stats, member));
}

int side_open_collection(struct side *side, const char *below, struct open_collection *out,
			 struct error *err)
{
	json_auto_t *stats = NULL;

	out->side = side;
	buffer_printf(&out->path, "%s%s", side->path.data, below);
	out->fd = out->path.failed ? error_nomem(err) : side_open(side, below, err);
	if (out->fd < 0)
		return out->fd;
	if (target_read_json(out->fd, ".live/stats.json", &stats, err) < 0 ||
	    read_file_at(out->fd, "config.json", &out->config, err) < 0)
		return error_prefix(err, "%s: ", out->path.data);

	struct span uuid = answer_string(stats, "uuid");
	if (!uuid.size || !json_object_get(stats, "capabilities"))
		return error_set(err, ENOTSUP, "%s is served by an older vecfs; mount it again",
				 out->path.data);
	snprintf(out->uuid, sizeof(out->uuid), "%s", uuid.data);
	out->records = count_in(stats, "records");
	out->log_first = count_in(stats, "wal_first");
	out->log_last = count_in(stats, "wal_last");
	note_capabilities(side, stats);
	return 0;
}

void open_collection_finish(struct open_collection *collection)
{
	close_fd(&collection->fd);
	buffer_finish(&collection->path);
	buffer_finish(&collection->config);
}

int open_collection_recount(const struct open_collection *collection, uint64_t *records,
			    struct error *err)
{
	json_auto_t *stats = NULL;

	if (target_read_json(collection->fd, ".live/stats.json", &stats, err) < 0)
		return error_prefix(err, "%s: ", collection->path.data);
	/* Through sshfs, a descriptor follows its name. */
	if (!span_equal(answer_string(stats, "uuid"), span_of(collection->uuid)))
		return error_set(err, ENOENT, "%s was replaced", collection->path.data);
	*records = count_in(stats, "records");
	return 0;
}
