/*
 * STORE/snapshots/NAME is a store of its own. It is built under a name with a leading dot, which
 * no snapshot can have, and renamed when it is whole; it is removed the other way round.
 *
 * Nothing writes to the copy once it is whole, so the modification time of its database is when the
 * snapshot was made.
 */
#include "store/local/upkeep/snapshot.h"

#include "store/format/name.h"
#include "store/local/cache/index_file.h"
#include "store/local/disk/disk.h"
#include "store/local/upkeep/purge.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define MAKING ".making"
#define REMOVING ".removing"

/* `file` is "" for the folder. */
static int make_path(char path[PATH_MAX], const struct local_store *live, const char *name,
		     const char *file, struct error *err)
{
	if (snprintf(path, PATH_MAX, "%s/" SNAPSHOTS_FOLDER "/%s%s%s", live->base.path, name,
		     *file ? "/" : "", file) >= PATH_MAX)
		return error_set(err, ENAMETOOLONG, "the snapshot's path is too long");
	return 0;
}

static int check_name(const char *name, struct error *err)
{
	if (name[0] == '.' || !name[0] || strchr(name, '/'))
		return error_set(err, EINVAL,
				 "a snapshot's name cannot start with a dot; write it as %%2E");
	return name_check(span_of(name), err);
}

static uint64_t number_of(const char *name)
{
	return (XXH3_64bits(name, strlen(name)) >> 3) + 1;
}

static int copy_database(struct local_store *live, const char *path, const struct cancel *cancel,
			 struct error *err)
{
	if (disk_create(path) < 0)
		return error_errno(err, "cannot make the snapshot");
	return engine_copy(live->engine, path, cancel, err);
}

/* They spare the snapshot a rebuild. Being older than the copy, they can catch up with it. */
static void link_index_files(struct local_store *live, const char *folder)
{
	CLEANUP(collection_set_finish) struct collection_set set = {0};
	struct error ignored;

	collection_set_add(&set, live, NULL, &ignored);
	for (size_t i = 0; i < set.count; i++) {
		index_file_save(set.items[i], &ignored);
		index_file_link(set.items[i], folder);
	}
}

static int build(struct local_store *live, const char *name, const struct cancel *cancel,
		 struct error *err)
{
	char all[PATH_MAX];
	char making[PATH_MAX];
	char database[PATH_MAX];
	char target[PATH_MAX];
	int rc = make_path(all, live, "", "", err);

	if (rc >= 0)
		rc = make_path(making, live, MAKING, "", err);
	if (rc >= 0)
		rc = make_path(database, live, MAKING, ENGINE_FILE, err);
	if (rc >= 0)
		rc = make_path(target, live, name, "", err);
	if (rc < 0)
		return rc;
	if (access(target, F_OK) == 0)
		return error_set(err, EEXIST, "a snapshot of that name exists");
	if ((mkdir(all, 0700) < 0 && errno != EEXIST) || mkdir(making, 0700) < 0)
		return error_errno(err, "cannot make the snapshot");
	link_index_files(live, making);
	rc = logs_trim(live, err);
	if (rc >= 0)
		rc = copy_database(live, database, cancel, err);
	if (rc < 0)
		return rc;
	/* The kernel's clock for file times may lag, to before the call began. */
	const struct timespec times[] = {time_now(), time_now()};
	if (utimensat(AT_FDCWD, database, times, 0) < 0 || disk_sync(database) < 0 ||
	    disk_sync(making) < 0 || rename(making, target) < 0 || disk_sync(all) < 0 ||
	    disk_sync(live->base.path) < 0)
		return error_errno(err, "cannot make the snapshot");
	return 0;
}

void snapshots_sweep(struct local_store *live)
{
	char path[PATH_MAX];
	struct error ignored;

	if (make_path(path, live, MAKING, "", &ignored) == 0)
		disk_remove_tree(path);
	if (make_path(path, live, REMOVING, "", &ignored) == 0)
		disk_remove_tree(path);
	if (make_path(path, live, "", "", &ignored) == 0)
		rmdir(path);
}

static int make_snapshot(struct store *base, const char *name, const struct cancel *cancel,
			 struct error *err)
{
	struct local_store *store = local_store_of(base);
	int rc = check_name(name, err);

	if (rc < 0)
		return rc;
	lock_acquire(&store->snapshot_making);
	/* The last sweep may itself have failed. */
	snapshots_sweep(store);
	rc = build(store, name, cancel, err);
	snapshots_sweep(store);
	lock_release(&store->snapshot_making);
	return rc;
}

/* The result points to NULL if that snapshot is not open. */
static struct local_store **find_open(struct local_store *live, const char *path)
{
	struct local_store **link = &live->snapshots;

	assert(lock_is_held(&live->snapshots_lock));
	while (*link && strcmp((*link)->base.path, path) != 0)
		link = &(*link)->next_snapshot;
	return link;
}

static int remove_folder(struct local_store *live, const char *name, struct error *err)
{
	char all[PATH_MAX];
	char path[PATH_MAX];
	char removing[PATH_MAX];
	struct local_store *open = NULL;
	int rc = make_path(all, live, "", "", err);

	if (rc >= 0)
		rc = make_path(path, live, name, "", err);
	if (rc >= 0)
		rc = make_path(removing, live, REMOVING, "", err);
	if (rc < 0)
		return rc;
	lock_acquire(&live->snapshots_lock);
	struct local_store **link = find_open(live, path);
	/* A full disk may have no room for a name, and then the files go where they are. */
	if (rename(path, removing) < 0 && (errno != ENOSPC || disk_remove_tree(path) < 0)) {
		rc = error_errno(err, "cannot remove the snapshot");
	} else if (*link) {
		open = *link;
		open->gone = true;
		*link = open->next_snapshot;
	}
	lock_release(&live->snapshots_lock);
	/* Whoever is still in it must not keep its space, and what it held, on the disk. */
	if (open) {
		engine_abandon(open->engine);
		snapshot_release(&open->base);
	}
	if (rc == 0) {
		disk_remove_tree(removing);
		disk_sync(all);
	}
	return rc;
}

static int remove_snapshot(struct store *base, const char *name, struct error *err)
{
	struct local_store *store = local_store_of(base);

	if (check_name(name, err) < 0)
		return error_set(err, ENOENT, "there is no such snapshot");
	lock_acquire(&store->snapshot_making);
	snapshots_sweep(store);
	int rc = remove_folder(store, name, err);
	snapshots_sweep(store);
	lock_release(&store->snapshot_making);
	return rc;
}

static int is_snapshot(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static int by_number(const struct dirent **a, const struct dirent **b)
{
	uint64_t first = number_of((*a)->d_name);
	uint64_t second = number_of((*b)->d_name);

	return (first > second) - (first < second);
}

static int list_snapshots(struct store *store, uint64_t after, item_visitor visit, void *context,
			  struct error *err)
{
	struct dirent **entries;
	char path[PATH_MAX];
	bool wanted = true;
	int rc = make_path(path, local_store_of(store), "", "", err);

	if (rc < 0)
		return rc;

	int count = scandir(path, &entries, is_snapshot, by_number);
	if (count < 0)
		return errno == ENOENT ? 0 : error_errno(err, "cannot list the snapshots");
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		struct item item = {.name = name, .kind = KIND_SNAPSHOT, .cursor = number_of(name)};

		if (wanted && item.cursor > after)
			wanted = visit(context, &item);
		free(entries[i]);
	}
	free(entries);
	return 0;
}

static int load_snapshot(struct local_store *live, const char *name, const char *path,
			 struct local_store **out, struct error *err)
{
	struct store_options options = {.read_only = true};
	char database[PATH_MAX];
	struct stat status;
	int rc = make_path(database, live, name, ENGINE_FILE, err);

	if (rc == 0 && stat(database, &status) < 0)
		rc = error_errno(err, "cannot read the snapshot");
	if (rc == 0)
		rc = local_store_create(live->base.backend, path, &options, live, out, err);
	if (rc < 0)
		return rc;
	(*out)->base.number = number_of(name);
	(*out)->base.creation_time = status.st_mtim;
	return 0;
}

static int open_snapshot(struct store *base, const char *name, struct store **out,
			 struct error *err)
{
	struct local_store *store = local_store_of(base);
	char path[PATH_MAX];

	if (check_name(name, err) < 0 || make_path(path, store, name, "", err) < 0 ||
	    access(path, F_OK) < 0)
		return error_set(err, ENOENT, "there is no such snapshot");
	lock_acquire(&store->snapshots_lock);
	struct local_store **link = find_open(store, path);
	int rc = *link ? 0 : load_snapshot(store, name, path, link, err);
	if (rc == 0) {
		(*link)->base.references++;
		*out = &(*link)->base;
	}
	lock_release(&store->snapshots_lock);
	return rc;
}

void snapshots_close(struct local_store *live)
{
	while (live->snapshots) {
		struct local_store *snapshot = live->snapshots;

		live->snapshots = snapshot->next_snapshot;
		snapshot_release(&snapshot->base);
	}
}

const struct snapshot_operations local_snapshots = {
	.make = make_snapshot,
	.remove = remove_snapshot,
	.list = list_snapshots,
	.open = open_snapshot,
};
