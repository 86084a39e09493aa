/*
 * It sits on "unix-excl", which keeps other processes out and the WAL index in memory, and adds:
 *
 * 1. Pages are scrubbed on their way into the database file. Frames of the -wal file are never
 *    changed, which would break their checksums; that file is emptied instead.
 * 2. Emptying the -wal file is synced, or a power cut could bring its content back.
 * 3. A page enters the -wal file only once the database file has room for it, so a full disk
 *    fails the commit and never the checkpoint, which erasure depends on.
 * 4. Pages are read through one mapping that outlasts commits.
 */
#include "store/local/disk/vfs.h"

#include "store/local/disk/scrub.h"

#include <endian.h>
#include <pthread.h>
#include <string.h>

#define FRAME_HEADER_BYTES 24

struct file {
	sqlite3_file base;
	struct backing *backing; /* of a database file, once attached */
	bool is_database;
	struct file *database; /* of a -wal file */
	sqlite3_file inner[];
};

static sqlite3_vfs *inner_vfs;
static sqlite3_vfs vfs;

#define INNER(handle) (((struct file *)(handle))->inner)
#define FORWARD(handle, method, ...) INNER(handle)->pMethods->method(INNER(handle), ##__VA_ARGS__)

static int write_page(struct file *file, const void *data, sqlite3_int64 offset)
{
	unsigned char page[PAGE_BYTES];

	memcpy(page, data, PAGE_BYTES);
	scrub_page(page, (uint32_t)(offset / PAGE_BYTES + 1));
	int rc = FORWARD(file, xWrite, page, PAGE_BYTES, offset);
	if (rc == SQLITE_OK && file->backing)
		backing_note_written(file->backing, offset + PAGE_BYTES);
	return rc;
}

/* A frame's header starts with its page number and, for a commit, the count of all pages. */
static bool make_room_for_frame(struct backing *backing, const void *header)
{
	uint32_t fields[2];

	memcpy(fields, header, sizeof(fields));
	uint32_t pages = fields[1] ? be32toh(fields[1]) : be32toh(fields[0]);
	return backing_allocate(backing, (int64_t)pages * PAGE_BYTES);
}

static int file_write(sqlite3_file *handle, const void *data, int size, sqlite3_int64 offset)
{
	struct file *file = (struct file *)handle;

	if (file->is_database && size == PAGE_BYTES && offset % PAGE_BYTES == 0)
		return write_page(file, data, offset);
	if (file->database && file->database->backing && size == FRAME_HEADER_BYTES &&
	    !make_room_for_frame(file->database->backing, data))
		return SQLITE_FULL;
	return FORWARD(file, xWrite, data, size, offset);
}

static int file_truncate(sqlite3_file *handle, sqlite3_int64 size)
{
	struct file *file = (struct file *)handle;

	/* Every checkpoint asks for this, and it would give up the room that was set aside. */
	sqlite3_int64 present;
	if (file->backing && FORWARD(file, xFileSize, &present) == SQLITE_OK && size == present)
		return SQLITE_OK;

	if (file->backing && size < backing_size(file->backing))
		backing_note_truncated(file->backing, size);

	int rc = FORWARD(file, xTruncate, size);
	if (rc != SQLITE_OK)
		return rc;
	if (file->backing)
		backing_note_written(file->backing, size);
	return file->database ? FORWARD(file, xSync, SQLITE_SYNC_NORMAL) : SQLITE_OK;
}

static int file_control(sqlite3_file *handle, int operation, void *argument)
{
	if (operation == SQLITE_FCNTL_MMAP_SIZE)
		return SQLITE_OK;
	return FORWARD(handle, xFileControl, operation, argument);
}

static int file_fetch(sqlite3_file *handle, sqlite3_int64 offset, int size, void **out)
{
	struct file *file = (struct file *)handle;

	*out = file->backing ? backing_page(file->backing, offset, (size_t)size) : NULL;
	return SQLITE_OK;
}

static int file_unfetch(sqlite3_file *handle, sqlite3_int64 offset, void *page)
{
	return SQLITE_OK;
}

static int file_close(sqlite3_file *handle)
{
	return FORWARD(handle, xClose);
}

static int file_read(sqlite3_file *handle, void *data, int size, sqlite3_int64 offset)
{
	const struct backing *backing = ((struct file *)handle)->backing;
	int rc = FORWARD(handle, xRead, data, size, offset);

	/* SQLite would take the missing bytes for zeros. */
	if (rc == SQLITE_IOERR_SHORT_READ && backing && offset + size <= backing_size(backing))
		return SQLITE_CORRUPT;
	return rc;
}

static int file_sync(sqlite3_file *handle, int flags)
{
	return FORWARD(handle, xSync, flags);
}

static int file_size(sqlite3_file *handle, sqlite3_int64 *size)
{
	return FORWARD(handle, xFileSize, size);
}

static int file_lock(sqlite3_file *handle, int level)
{
	return FORWARD(handle, xLock, level);
}

static int file_unlock(sqlite3_file *handle, int level)
{
	return FORWARD(handle, xUnlock, level);
}

static int file_check_lock(sqlite3_file *handle, int *result)
{
	return FORWARD(handle, xCheckReservedLock, result);
}

static int file_sector_size(sqlite3_file *handle)
{
	return FORWARD(handle, xSectorSize);
}

static int file_characteristics(sqlite3_file *handle)
{
	return FORWARD(handle, xDeviceCharacteristics);
}

static int shared_map(sqlite3_file *handle, int region, int size, int extend, void volatile **out)
{
	return FORWARD(handle, xShmMap, region, size, extend, out);
}

static int shared_lock(sqlite3_file *handle, int offset, int count, int flags)
{
	return FORWARD(handle, xShmLock, offset, count, flags);
}

static void shared_barrier(sqlite3_file *handle)
{
	FORWARD(handle, xShmBarrier);
}

static int shared_unmap(sqlite3_file *handle, int delete)
{
	return FORWARD(handle, xShmUnmap, delete);
}

static const sqlite3_io_methods methods = {
	.iVersion = 3,
	.xClose = file_close,
	.xRead = file_read,
	.xWrite = file_write,
	.xTruncate = file_truncate,
	.xSync = file_sync,
	.xFileSize = file_size,
	.xLock = file_lock,
	.xUnlock = file_unlock,
	.xCheckReservedLock = file_check_lock,
	.xFileControl = file_control,
	.xSectorSize = file_sector_size,
	.xDeviceCharacteristics = file_characteristics,
	.xShmMap = shared_map,
	.xShmLock = shared_lock,
	.xShmBarrier = shared_barrier,
	.xShmUnmap = shared_unmap,
	.xFetch = file_fetch,
	.xUnfetch = file_unfetch,
};

static int open_file(sqlite3_vfs *self, const char *name, sqlite3_file *handle, int flags,
		     int *out_flags)
{
	struct file *file = (struct file *)handle;

	*file = (struct file){.is_database = flags & SQLITE_OPEN_MAIN_DB};
	if (flags & SQLITE_OPEN_WAL)
		file->database = (struct file *)sqlite3_database_file_object(name);

	int rc = inner_vfs->xOpen(inner_vfs, name, file->inner, flags, out_flags);
	if (file->inner->pMethods)
		file->base.pMethods = &methods;
	return rc;
}

static void register_vfs(void)
{
	/* Counting allocations would put one lock round all of them. */
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
	inner_vfs = sqlite3_vfs_find("unix-excl");
	if (!inner_vfs)
		return;
	vfs = *inner_vfs;
	vfs.zName = "vecfs";
	vfs.szOsFile += (int)sizeof(struct file);
	vfs.xOpen = open_file;
	sqlite3_vfs_register(&vfs, 0);
}

const char *vfs_name(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_vfs);
	return "vecfs";
}

void vfs_attach(sqlite3 *connection, struct backing *backing)
{
	sqlite3_file *handle = NULL;

	sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, &handle);
	((struct file *)handle)->backing = backing;
}
