/*
 * STORE/snapshots/NAME is a store of its own. It is built under a name with a leading dot, which
 * no snapshot can have, and renamed when it is whole; it is removed the other way round.
 *
 * The copy is made in steps on the writer's connection. SQLite carries the commits between steps
 * over to it, so it ends as the store is at its last step. Nothing writes to it after that, so
 * the modification time of its database is when it was made.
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
#define PAGES_PER_STEP 256

/* `file` is "" for the folder. */
static int make_path(char path[PATH_MAX], const struct store *live, const char *name,
		     const char *file, struct error *err)
{
	if (snprintf(path, PATH_MAX, "%s/" SNAPSHOTS_FOLDER "/%s%s%s", live->path, name,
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

static int copy_steps(struct store *live, struct db *copy, sqlite3_backup *backup,
		      const struct cancel *cancel, struct error *err)
{
	int result = SQLITE_OK;

	while (result == SQLITE_OK) {
		int rc = cancel_check(cancel, err);

		if (rc < 0)
			return rc;
		engine_lock_writer(live->engine);
		result = sqlite3_backup_step(backup, PAGES_PER_STEP);
		engine_unlock_writer(live->engine);
	}
	return result == SQLITE_DONE ? 0 : db_failure(copy, result, err);
}

static int copy_database(struct store *live, const char *path, const struct cancel *cancel,
			 struct error *err)
{
	CLEANUP(db_close_pointer) struct db *copy = NULL;

	if (disk_write(path, span_of("")) < 0)
		return error_errno(err, "cannot make the snapshot");

	int rc = db_open(path, DB_BUILDER, NULL, &copy, err);
	if (rc < 0)
		return rc;

	struct db *writer = engine_lock_writer(live->engine);
	sqlite3_backup *backup = sqlite3_backup_init(copy->handle, "main", writer->handle, "main");
	engine_unlock_writer(live->engine);
	if (!backup)
		return db_failure(copy, sqlite3_errcode(copy->handle), err);
	rc = copy_steps(live, copy, backup, cancel, err);
	engine_lock_writer(live->engine);
	sqlite3_backup_finish(backup);
	engine_unlock_writer(live->engine);
	return rc;
}

/* They spare the snapshot a rebuild. Being older than the copy, they can catch up with it. */
static void link_index_files(struct store *live, const char *folder)
{
	CLEANUP(collection_set_finish) struct collection_set set = {0};
	struct error ignored;

	collection_set_add(&set, live, NULL, &ignored);
	for (size_t i = 0; i < set.count; i++) {
		index_file_save(set.items[i], &ignored);
		index_file_link(set.items[i], folder);
	}
}

static int build(struct store *live, const char *name, const struct cancel *cancel,
		 struct error *err)
{
	char all[PATH_MAX];
	char making[PATH_MAX];
	char database[PATH_MAX];
	char target[PATH_MAX];
	int rc = make_path(all, live, "", "", err);

	if (rc < 0 || (rc = make_path(making, live, MAKING, "", err)) < 0 ||
	    (rc = make_path(database, live, MAKING, ENGINE_FILE, err)) < 0 ||
	    (rc = make_path(target, live, name, "", err)) < 0)
		return rc;
	if (access(target, F_OK) == 0)
		return error_set(err, EEXIST, "a snapshot of that name exists");
	if ((mkdir(all, 0700) < 0 && errno != EEXIST) || mkdir(making, 0700) < 0)
		return error_errno(err, "cannot make the snapshot");
	link_index_files(live, making);
	if ((rc = logs_trim(live, err)) < 0 ||
	    (rc = copy_database(live, database, cancel, err)) < 0)
		return rc;
	/* The kernel's clock for file times may lag, to before the call began. */
	const struct timespec times[] = {time_now(), time_now()};
	if (utimensat(AT_FDCWD, database, times, 0) < 0 || disk_sync(database) < 0 ||
	    disk_sync(making) < 0 || rename(making, target) < 0 || disk_sync(all) < 0 ||
	    disk_sync(live->path) < 0)
		return error_errno(err, "cannot make the snapshot");
	return 0;
}

void snapshots_sweep(struct store *live)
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

int snapshot_make(struct store *store, const char *name, const struct cancel *cancel,
		  struct error *err)
{
	int rc = store_check_writable(store, err);

	if (rc < 0 || (rc = check_name(name, err)) < 0)
		return rc;
	pthread_mutex_lock(&store->snapshot_making);
	/* The last sweep may itself have failed. */
	snapshots_sweep(store);
	rc = build(store, name, cancel, err);
	snapshots_sweep(store);
	pthread_mutex_unlock(&store->snapshot_making);
	return rc;
}

/* With snapshots_lock. The result points to NULL if that snapshot is not open. */
static struct store **find_open(struct store *live, const char *path)
{
	struct store **link = &live->snapshots;

	while (*link && strcmp((*link)->path, path) != 0)
		link = &(*link)->next_snapshot;
	return link;
}

static int retire(struct store *live, const char *name, struct error *err)
{
	char all[PATH_MAX];
	char path[PATH_MAX];
	char removing[PATH_MAX];
	struct store *open = NULL;
	int rc = make_path(all, live, "", "", err);

	if (rc < 0 || (rc = make_path(path, live, name, "", err)) < 0 ||
	    (rc = make_path(removing, live, REMOVING, "", err)) < 0)
		return rc;
	pthread_mutex_lock(&live->snapshots_lock);
	struct store **link = find_open(live, path);
	/* A full disk may have no room for a name, and then the files go where they are. */
	if (rename(path, removing) < 0 && (errno != ENOSPC || disk_remove_tree(path) < 0)) {
		rc = error_errno(err, "cannot remove the snapshot");
	} else if ((open = *link)) {
		open->gone = true;
		*link = open->next_snapshot;
	}
	pthread_mutex_unlock(&live->snapshots_lock);
	/* Whoever is still in it must not keep its space, and what it held, on the disk. */
	if (open)
		engine_abandon(open->engine);
	snapshot_release(open);
	if (rc == 0) {
		disk_remove_tree(removing);
		disk_sync(all);
	}
	return rc;
}

int snapshot_remove(struct store *store, const char *name, struct error *err)
{
	int rc = store_check_writable(store, err);

	if (rc < 0)
		return rc;
	if (check_name(name, err) < 0)
		return error_set(err, ENOENT, "there is no such snapshot");
	pthread_mutex_lock(&store->snapshot_making);
	snapshots_sweep(store);
	rc = retire(store, name, err);
	snapshots_sweep(store);
	pthread_mutex_unlock(&store->snapshot_making);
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

int snapshot_list(struct store *store, uint64_t after, item_visitor visit, void *context,
		  struct error *err)
{
	struct dirent **entries;
	char path[PATH_MAX];
	bool wanted = true;
	int rc = make_path(path, store, "", "", err);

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

int snapshot_open(struct store *store, const char *name, struct store **out, struct error *err)
{
	struct store_options options = {.read_only = true};
	char path[PATH_MAX];
	int rc = 0;

	if (check_name(name, err) < 0 || make_path(path, store, name, "", err) < 0 ||
	    access(path, F_OK) < 0)
		return error_set(err, ENOENT, "there is no such snapshot");
	pthread_mutex_lock(&store->snapshots_lock);
	struct store **link = find_open(store, path);
	if (!*link && (rc = store_create(path, &options, store, link, err)) == 0)
		(*link)->number = number_of(name);
	if (rc == 0) {
		(*link)->references++;
		*out = *link;
	}
	pthread_mutex_unlock(&store->snapshots_lock);
	return rc;
}

int snapshot_creation_time(const struct store *snapshot, struct timespec *out, struct error *err)
{
	char path[PATH_MAX];
	struct stat status;

	if (snprintf(path, sizeof(path), "%s/" ENGINE_FILE, snapshot->path) >= PATH_MAX)
		return error_set(err, ENAMETOOLONG, "the snapshot's path is too long");
	if (stat(path, &status) < 0)
		return error_errno(err, "cannot read the snapshot's time");
	*out = status.st_mtim;
	return 0;
}

uint64_t snapshot_number(const struct store *snapshot)
{
	return snapshot->number;
}

void snapshot_release(struct store *snapshot)
{
	struct error ignored;

	/* The live store's own reference is never given up this way. */
	if (snapshot && --snapshot->references == 0)
		store_destroy(snapshot, &ignored);
}

void snapshots_close(struct store *live)
{
	while (live->snapshots) {
		struct store *snapshot = live->snapshots;

		live->snapshots = snapshot->next_snapshot;
		snapshot_release(snapshot);
	}
}
