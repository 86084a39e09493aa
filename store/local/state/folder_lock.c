/* The claim is a lock on the folder itself. The file "owner" only tells others who has it. */
#include "store/local/state/folder_lock.h"

#include "store/local/disk/disk.h"
#include "store/local/sql/engine.h"
#include "store/local/sql/entries.h"
#include "store/local/sql/schema.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWNER_FILE "owner"

/* A daemon that was just killed or unmounted needs a moment to let go. */
#define SERVING_AT ", serving at "
#define LOCK_TRIES 50
#define LOCK_PAUSE_MICROSECONDS 10000

struct folder_lock {
	char *path;
	int fd;
	bool wrote_owner_file;
};

static int lock_folder(struct folder_lock *folder_lock, struct error *err)
{
	char holder[300] = "";

	for (int tries = 0; tries < LOCK_TRIES; tries++) {
		if (flock(folder_lock->fd, LOCK_EX | LOCK_NB) == 0)
			return 0;
		if (errno != EWOULDBLOCK)
			return error_errno(err, "cannot lock %s", folder_lock->path);
		usleep(LOCK_PAUSE_MICROSECONDS);
	}

	CLEANUP(close_fd) int fd = openat(folder_lock->fd, OWNER_FILE, O_RDONLY | O_CLOEXEC);
	bool known = fd >= 0 && read(fd, holder, sizeof(holder) - 1) > 0;
	holder[strcspn(holder, "\n")] = '\0';
	return error_set(err, EBUSY, "the store %s is in use by %s; %s first", folder_lock->path,
			 known ? holder : "another process",
			 strstr(holder, SERVING_AT) ? "stop that" : "run vecfs unmount there");
}

/* A full or read-only disk is no reason to refuse the store. */
static void write_owner_file(struct folder_lock *folder_lock, const char *holder)
{
	CLEANUP(close_fd)
	int fd =
		openat(folder_lock->fd, OWNER_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	folder_lock->wrote_owner_file = fd >= 0;
	if (fd >= 0)
		dprintf(fd, "process %d%s%s\n", (int)getpid(),
			!holder		   ? ""
			: holder[0] == '/' ? ", mounted at "
					   : SERVING_AT,
			holder ? holder : "");
}

static int check_is_empty(const char *path, struct error *err)
{
	static const char *const harmless[] = {".", "..", "lost+found", ENGINE_PARTIAL_FILE};
	CLEANUP(disk_close_dir) DIR *dir = opendir(path);

	if (!dir)
		return error_errno(err, "cannot list %s", path);
	for (struct dirent *entry; (entry = readdir(dir));) {
		size_t i = 0;

		while (i < COUNT_OF(harmless) && strcmp(entry->d_name, harmless[i]) != 0)
			i++;
		if (i < COUNT_OF(harmless))
			continue;
		if (faccessat(dirfd(dir), "chroma.sqlite3", F_OK, 0) == 0)
			return error_set(
				err, EINVAL,
				"%s is not a vecfs store but Chroma's; mount a new one and run vecfs import-chroma",
				path);
		return error_set(err, EINVAL,
				 "%s is not a vecfs store: it has files but no " ENGINE_FILE
				 "; name a store, or a new or empty folder",
				 path);
	}
	return 0;
}

static int fill_database(const char *path, struct error *err)
{
	CLEANUP(db_close_pointer) struct db *db = NULL;
	struct timespec now = time_now();
	struct attrs root = {.ino = STORE_ROOT,
			     .mode = 0755,
			     .uid = geteuid(),
			     .gid = getegid(),
			     .mtime = now,
			     .ctime = now};
	int rc = db_open(path, DB_BUILDER, NULL, &db, err);

	if (rc >= 0)
		rc = schema_create(db, err);
	if (rc >= 0)
		rc = db_begin_building(db, err);
	if (rc >= 0)
		rc = entry_put(db, (struct address){.name = span_of("")}, KIND_ROOT, &root,
			       (struct span){0}, (struct span){0}, err);
	if (rc < 0)
		return rc;
	return db_end_building(db, err);
}

/* It is built aside, so that a crash leaves a whole store or none. */
static int make_database(struct folder_lock *folder_lock, const char *path, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer partial = {0};
	int rc = check_is_empty(folder_lock->path, err);

	buffer_printf(&partial, "%s/" ENGINE_PARTIAL_FILE, folder_lock->path);
	if (rc >= 0)
		rc = buffer_check(&partial, err);
	if (rc < 0)
		return rc;
	if (disk_create(partial.data) < 0)
		return error_errno(err, "cannot make a store in %s", folder_lock->path);
	rc = fill_database(partial.data, err);
	if (rc == 0 && (disk_sync(partial.data) < 0 || rename(partial.data, path) < 0 ||
			fsync(folder_lock->fd) < 0))
		rc = error_errno(err, "cannot make a store in %s", folder_lock->path);
	if (rc < 0)
		unlink(partial.data);
	return rc;
}

static int take(struct folder_lock *folder_lock, const char *dir, bool create, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer database = {0};

	if (create && mkdir(dir, 0700) < 0 && errno != EEXIST)
		return error_errno(err, "cannot make the store %s", dir);
	folder_lock->path = realpath(dir, NULL);
	if (folder_lock->path)
		folder_lock->fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder_lock->fd < 0)
		return error_errno(err, "cannot open the store %s", dir);
	buffer_printf(&database, "%s/" ENGINE_FILE, folder_lock->path);

	int rc = database.failed ? error_nomem(err) : lock_folder(folder_lock, err);
	if (rc < 0)
		return rc;
	if (access(database.data, F_OK) == 0 || errno != ENOENT)
		return schema_check_file(database.data, err);
	if (!create)
		return error_set(err, EINVAL, "%s is not a vecfs store: it has no " ENGINE_FILE,
				 dir);
	return make_database(folder_lock, database.data, err);
}

int folder_lock_acquire(const char *dir, bool create, const struct store_options *options,
			struct folder_lock **out, struct error *err)
{
	struct folder_lock *folder_lock = calloc(1, sizeof(*folder_lock));

	if (!folder_lock)
		return error_nomem(err);
	folder_lock->fd = -1;

	int rc = take(folder_lock, dir, create, err);
	if (rc < 0) {
		folder_lock_release(folder_lock);
		return rc;
	}
	write_owner_file(folder_lock, options->holder);
	*out = folder_lock;
	return 0;
}

void folder_lock_release(struct folder_lock *folder_lock)
{
	if (!folder_lock)
		return;
	if (folder_lock->wrote_owner_file)
		unlinkat(folder_lock->fd, OWNER_FILE, 0);
	close_fd(&folder_lock->fd);
	free(folder_lock->path);
	free(folder_lock);
}

const char *folder_lock_path(const struct folder_lock *folder_lock)
{
	return folder_lock->path;
}
