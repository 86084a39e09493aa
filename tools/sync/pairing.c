#include "tools/sync/pairing.h"

#include "fs/control.h"
#include "index/embed/embed.h"
#include "store/format/name.h"
#include "tools/common/answer.h"
#include "tools/common/client.h"
#include "tools/common/file_record.h"
#include "tools/common/mount_point.h"
#include "tools/common/own_store.h"
#include "tools/common/path.h"
#include "tools/common/terminal.h"
#include "tools/import/target.h"
#include "tools/sync/folder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define OWN_DATABASE "local/files"
#define NAME_BYTES_MAX 60 /* of a folder's name, so that its escapes and a suffix fit */

static int set_text(char **field, const char *text, struct error *err)
{
	char *copy = text ? strdup(text) : NULL;

	if (text && !copy)
		return error_nomem(err);
	free(*field);
	*field = copy;
	return 0;
}

static bool has_moved(const struct pair *pair, const char *identity)
{
	char now[IDENTITY_SIZE] = "";
	struct error ignored;

	if (strcmp(pair->identity, identity) != 0 || strstr(identity, IDENTITY_WITHOUT_BIRTH))
		return false;
	folder_identify(pair->folder, now, &ignored);
	return strcmp(now, identity) != 0;
}

static int find_pair(struct pairing *pairing, const char *folder, const char *identity,
		     struct error *err)
{
	struct pairs *pairs = &pairing->pairs;
	char key[32];

	pairing->pair = pairs_find_enclosing(pairs, folder);
	if (pairing->pair && strcmp(pairing->pair->folder, folder) == 0)
		return 0;
	for (size_t i = 0; i < pairs->count; i++) {
		pairing->pair = &pairs->items[i];
		if (has_moved(pairing->pair, identity)) {
			say("this folder was %s, and keeps its collection", pairing->pair->folder);
			if (set_text(&pairing->pair->former_folder, pairing->pair->folder, err) < 0)
				return error_result(err);
			return set_text(&pairing->pair->folder, folder, err);
		}
	}
	pairing->pair = pairs_add(pairs);
	pairing->is_new = true;
	if (!pairing->pair)
		return error_nomem(err);
	snprintf(key, sizeof(key), "%016" PRIx64,
		 XXH3_64bits_withSeed(folder, strlen(folder),
				      XXH3_64bits(identity, strlen(identity))));
	if (set_text(&pairing->pair->key, key, err) < 0)
		return error_result(err);
	return set_text(&pairing->pair->folder, folder, err);
}

static const struct pair *find_other_user(const struct pairing *pairing, const char *collection)
{
	for (size_t i = 0; i < pairing->pairs.count; i++) {
		const struct pair *other = &pairing->pairs.items[i];

		if (other != pairing->pair && strcmp(other->collection, collection) == 0)
			return other;
	}
	return NULL;
}

/* Whether a collection is missing or empty, or was made from this folder and then forgotten. */
static bool is_free_for(const char *path, const char *folder)
{
	CLEANUP(buffer_finish) struct buffer file = {0};
	json_auto_t *request = json_pack("{s:i,s:[s]}", "k", 16, "include", "uri");
	json_auto_t *records = NULL;
	struct error err;
	CLEANUP(close_fd) int collection = client_open_collection(path, &err);

	/* A mount that fails is reported when the collection is opened. */
	if (collection < 0 || answer_ask(collection, request, &records, &err) < 0)
		return true;
	for (size_t i = 0; i < json_array_size(records); i++) {
		const json_t *record = json_array_get(records, i);

		if (file_record_path(answer_string(record, "id"), answer_string(record, "uri"),
				     folder, &file))
			return true;
	}
	return json_array_size(records) == 0;
}

/* The folder's own name, or the first of NAME-2, NAME-3 and so on that is free. */
static int choose_own_collection(struct pairing *pairing, bool may_mount, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer mount = {0};
	CLEANUP(buffer_finish) struct buffer id = {0};
	CLEANUP(buffer_finish) struct buffer path = {0};
	const char *folder = pairing->pair->folder;
	char name[NAME_SIZE];

	file_id_add(&id, span_of(folder[1] ? basename(folder) : "root"));
	if (buffer_check(&id, err) < 0 || (may_mount && own_store_mount(&mount, err) < 0))
		return error_result(err);
	size_t size = id.size < NAME_BYTES_MAX ? id.size : NAME_BYTES_MAX;

	while (utf8_is_continuation(id.data[size]))
		size--;
	name_from_id((struct span){id.data, size}, name);
	for (unsigned number = 1;; number++) {
		buffer_truncate(&path, 0);
		buffer_printf(&path, "%s/" OWN_DATABASE "/%s", may_mount ? mount.data : "", name);
		if (number > 1)
			buffer_printf(&path, "-%u", number);
		if (path.failed)
			return error_nomem(err);
		const char *relative = path.data + mount.size + 1;

		if (!find_other_user(pairing, relative) &&
		    (!may_mount || is_free_for(path.data, folder)))
			return set_text(&pairing->pair->collection, relative, err);
	}
}

/* One in the user's own store is remembered without its mount point, which may change. */
static int take_given_collection(struct pairing *pairing, const char *given, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	CLEANUP(buffer_finish) struct buffer store = {0};
	CLEANUP(buffer_finish) struct buffer mount = {0};
	CLEANUP(buffer_finish) struct buffer usual = {0};
	struct error ignored;

	if (path_resolve(given, &path, err) < 0 || own_store_path(&store, err) < 0)
		return error_result(err);
	bool is_mounted = mount_point_of_store(store.data, &mount);

	/* A path under ~/vecfs, while nothing is there, asks for the store to be mounted. */
	if (!is_mounted && user_path("VECFS_MOUNT", "vecfs", &usual, &ignored) == 0 &&
	    path_resolve(usual.data, &mount, &ignored) == 0) {
		int is_empty = path_is_empty_folder(mount.data, &ignored);

		is_mounted = is_empty > 0 || is_empty == -ENOENT;
	}
	bool is_own = is_mounted && path.size > mount.size && path_is_within(path.data, mount.data);
	const char *collection = path.data + (is_own ? mount.size + 1 : 0);
	const struct pair *other = find_other_user(pairing, collection);

	if (other && access(other->folder, F_OK) == 0)
		return error_set(err, EEXIST, "%s is synced with %s: give another collection",
				 given, other->folder);
	pairing->is_new |=
		!pairing->pair->collection || strcmp(pairing->pair->collection, collection) != 0;
	return set_text(&pairing->pair->collection, collection, err);
}

/* Through a file system that passes on no ioctl, the choice is left to the mount. */
static bool may_choose_embedder(int collection)
{
	CLEANUP(close_fd) int fd = openat(collection, "config.json", O_RDONLY | O_CLOEXEC);
	int32_t mount_chooses;

	return fd >= 0 && ioctl(fd, VECFS_IOC_CHOOSES_EMBEDDER, &mount_chooses) == 0 &&
	       !mount_chooses;
}

static int prepare_new_collection(int collection, struct error *err)
{
	static const char *const targets[] = {".live/find", ".live/by", ".live/summary",
					      ".live/map.svg"};
	json_auto_t *settings = json_pack("{s:s, s:s*}", "space", "cosine", "embedder",
					  may_choose_embedder(collection) ? EMBEDDER_INT8 : NULL);

	for (size_t i = 0; i < COUNT_OF(targets); i++)
		if (faccessat(collection, targets[i], F_OK, 0) == 0 &&
		    symlinkat(targets[i], collection, basename(targets[i])) < 0 && errno != EEXIST)
			return error_errno(err, "cannot link %s", targets[i]);
	return target_configure(collection, settings, err);
}

static int open_collection(struct pairing *pairing, bool is_dry_run, struct error *err)
{
	struct stat folder, target;

	if (pair_collection_path(pairing->pair, &pairing->collection, err) < 0)
		return error_result(err);
	const char *path = pairing->collection.data;
	bool is_missing = access(path, F_OK) < 0 && errno == ENOENT;

	if (is_missing && is_dry_run) {
		buffer_finish(&pairing->collection);
		return 0;
	}
	size_t made = 0;
	CLEANUP(close_fd) int collection = target_open_collection(path, &made, err);

	if (collection < 0 && !pairing->is_new)
		return error_prefix(err, "is this folder's store mounted? ");
	if (collection < 0)
		return collection;
	if (stat(pairing->pair->folder, &folder) == 0 && fstat(collection, &target) == 0 &&
	    folder.st_dev == target.st_dev)
		return error_set(err, EINVAL, "%s is in the mount itself: give a folder outside it",
				 pairing->pair->folder);
	return made > 0 ? prepare_new_collection(collection, err) : 0;
}

static int update_pair(const struct pairing_request *request, struct pairing *pairing,
		       const char *folder, struct error *err)
{
	char identity[IDENTITY_SIZE];

	if (folder_identify(folder, identity, err) < 0 || pairs_load(&pairing->pairs, err) < 0 ||
	    find_pair(pairing, folder, identity, err) < 0)
		return error_result(err);
	struct pair *pair = pairing->pair;

	if (pair->identity && folder_check_present(folder, pair->identity, err) < 0)
		return error_result(err);
	if (set_text(&pair->identity, identity, err) < 0 ||
	    (request->encoding && set_text(&pair->encoding, request->encoding, err) < 0))
		return error_result(err);
	if (request->collection)
		return take_given_collection(pairing, request->collection, err);
	return pair->collection ? 0 : choose_own_collection(pairing, !request->is_dry_run, err);
}

int pairing_make(const struct pairing_request *request, struct pairing *pairing, struct error *err)
{
	CLEANUP(free_pointer) char *folder = realpath(request->folder, NULL);

	if (!folder)
		return error_errno(err, "cannot open %s", request->folder);
	if (path_is_empty_folder(folder, err) < 0)
		return error_result(err);
	CLEANUP(close_fd) int lock = state_lock(PAIRS_LOCK, NULL, err);

	if (lock < 0 || update_pair(request, pairing, folder, err) < 0)
		return error_result(err);
	if (request->is_dry_run && pairing->is_new && !request->collection)
		return 0;
	if (open_collection(pairing, request->is_dry_run, err) < 0)
		return error_result(err);
	return request->is_dry_run ? 0 : pairs_save(&pairing->pairs, err);
}

void pairing_finish(struct pairing *pairing)
{
	pairs_finish(&pairing->pairs);
	buffer_finish(&pairing->collection);
}
