/*
 * It sits on "unix-excl", which keeps other processes out and the WAL index in memory, and adds:
 *
 * 1. Pages are scrubbed on their way into the database file. Frames of the -wal file are never
 *    changed, which would break their checksums; that file is emptied instead.
 * 2. Emptying the -wal file is synced, or a power cut could bring its content back.
 * 3. A page enters the -wal file only once the database file has room for it, so a full disk
 *    fails the commit and never the checkpoint, which erasure depends on.
 * 4. Pages are read through one mapping that outlasts commits.
 * 5. The frames of a commit are written together.
 */
#include "store/local/disk/vfs.h"

#include "store/local/disk/frame_buffer.h"
#include "store/local/disk/scrub.h"

#include <endian.h>
#include <pthread.h>
#include <string.h>

struct vfs_file {
	sqlite3_file base;
	struct database_file *database_file; /* of a database file, once attached */
	bool is_database, keeps_wal_bytes;
	struct vfs_file *database;  /* of a -wal file */
	struct frame_buffer frames; /* likewise */
	sqlite3_file inner[];
};

static sqlite3_vfs *inner_vfs;
static sqlite3_vfs vfs;

#define INNER(handle) (((struct vfs_file *)(handle))->inner)
#define FORWARD(handle, method, ...) INNER(handle)->pMethods->method(INNER(handle), ##__VA_ARGS__)

static int write_page(struct vfs_file *file, const void *data, sqlite3_int64 offset)
{
	unsigned char page[PAGE_BYTES];

	memcpy(page, data, PAGE_BYTES);
	scrub_page(page, (uint32_t)(offset / PAGE_BYTES + 1));
	int rc = FORWARD(file, xWrite, page, PAGE_BYTES, offset);
	if (rc == SQLITE_OK && file->database_file)
		database_file_note_written(file->database_file, offset + PAGE_BYTES);
	return rc;
}

/* A frame's header starts with its page number and, for a commit, the count of all pages. */
static bool make_room_for_frame(struct database_file *database_file, const void *header)
{
	uint32_t fields[2];

	memcpy(fields, header, sizeof(fields));
	uint32_t pages = fields[1] ? be32toh(fields[1]) : be32toh(fields[0]);
	return database_file_allocate(database_file, (int64_t)pages * PAGE_BYTES);
}

static int vfs_write(sqlite3_file *handle, const void *data, int size, sqlite3_int64 offset)
{
	struct vfs_file *file = (struct vfs_file *)handle;

	if (file->is_database && size == PAGE_BYTES && offset % PAGE_BYTES == 0)
		return write_page(file, data, offset);
	if (file->database && file->database->database_file && size == FRAME_HEADER_BYTES &&
	    !make_room_for_frame(file->database->database_file, data))
		return SQLITE_FULL;
	if (file->database)
		return frame_buffer_write(&file->frames, file->inner, data, size, offset);
	return FORWARD(file, xWrite, data, size, offset);
}

static int vfs_truncate(sqlite3_file *handle, sqlite3_int64 size)
{
	struct vfs_file *file = (struct vfs_file *)handle;

	/* Every checkpoint asks for this, and it would give up the room that was set aside. */
	sqlite3_int64 present;
	if (file->database_file && FORWARD(file, xFileSize, &present) == SQLITE_OK &&
	    size == present)
		return SQLITE_OK;

	if (file->database_file && size < database_file_size(file->database_file))
		database_file_note_truncated(file->database_file, size);

	frame_buffer_clear(&file->frames);
	if (file->database && file->database->keeps_wal_bytes)
		return SQLITE_OK;

	int rc = FORWARD(file, xTruncate, size);
	if (rc != SQLITE_OK)
		return rc;
	if (file->database_file)
		database_file_note_written(file->database_file, size);
	return file->database ? FORWARD(file, xSync, SQLITE_SYNC_NORMAL) : SQLITE_OK;
}

static int vfs_control(sqlite3_file *handle, int operation, void *argument)
{
	if (operation == SQLITE_FCNTL_MMAP_SIZE)
		return SQLITE_OK;
	return FORWARD(handle, xFileControl, operation, argument);
}

static int vfs_fetch(sqlite3_file *handle, sqlite3_int64 offset, int size, void **out)
{
	struct vfs_file *file = (struct vfs_file *)handle;

	*out = file->database_file ? database_file_page(file->database_file, offset, (size_t)size)
				   : NULL;
	return SQLITE_OK;
}

static int vfs_unfetch(sqlite3_file *handle, sqlite3_int64 offset, void *page)
{
	return SQLITE_OK;
}

static int vfs_close(sqlite3_file *handle)
{
	frame_buffer_clear(&((struct vfs_file *)handle)->frames);
	return FORWARD(handle, xClose);
}

static int vfs_read(sqlite3_file *handle, void *data, int size, sqlite3_int64 offset)
{
	const struct vfs_file *file = (struct vfs_file *)handle;
	const struct database_file *database_file = file->database_file;

	if (frame_buffer_read(&file->frames, data, size, offset))
		return SQLITE_OK;

	int rc = FORWARD(handle, xRead, data, size, offset);

	/* SQLite would take the missing bytes for zeros. */
	if (rc == SQLITE_IOERR_SHORT_READ && database_file &&
	    offset + size <= database_file_size(database_file))
		return SQLITE_CORRUPT;
	/* It would report the disk's EIO as a damaged database, and drop the cause. */
	return rc == SQLITE_IOERR_CORRUPTFS ? SQLITE_IOERR_READ : rc;
}

static int vfs_sync(sqlite3_file *handle, int flags)
{
	return FORWARD(handle, xSync, flags);
}

static int vfs_size(sqlite3_file *handle, sqlite3_int64 *size)
{
	return FORWARD(handle, xFileSize, size);
}

static int vfs_lock(sqlite3_file *handle, int level)
{
	return FORWARD(handle, xLock, level);
}

static int vfs_unlock(sqlite3_file *handle, int level)
{
	return FORWARD(handle, xUnlock, level);
}

static int vfs_check_lock(sqlite3_file *handle, int *result)
{
	return FORWARD(handle, xCheckReservedLock, result);
}

static int vfs_sector_size(sqlite3_file *handle)
{
	return FORWARD(handle, xSectorSize);
}

static int vfs_characteristics(sqlite3_file *handle)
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
	.xClose = vfs_close,
	.xRead = vfs_read,
	.xWrite = vfs_write,
	.xTruncate = vfs_truncate,
	.xSync = vfs_sync,
	.xFileSize = vfs_size,
	.xLock = vfs_lock,
	.xUnlock = vfs_unlock,
	.xCheckReservedLock = vfs_check_lock,
	.xFileControl = vfs_control,
	.xSectorSize = vfs_sector_size,
	.xDeviceCharacteristics = vfs_characteristics,
	.xShmMap = shared_map,
	.xShmLock = shared_lock,
	.xShmBarrier = shared_barrier,
	.xShmUnmap = shared_unmap,
	.xFetch = vfs_fetch,
	.xUnfetch = vfs_unfetch,
};

static int open_file(sqlite3_vfs *self, const char *name, sqlite3_file *handle, int flags,
		     int *out_flags)
{
	struct vfs_file *file = (struct vfs_file *)handle;

	*file = (struct vfs_file){.is_database = flags & SQLITE_OPEN_MAIN_DB};
	if (flags & SQLITE_OPEN_WAL)
		file->database = (struct vfs_file *)sqlite3_database_file_object(name);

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
	vfs.szOsFile += (int)sizeof(struct vfs_file);
	vfs.xOpen = open_file;
	sqlite3_vfs_register(&vfs, 0);
}

const char *vfs_name(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_vfs);
	return "vecfs";
}

static struct vfs_file *database_of(sqlite3 *connection)
{
	sqlite3_file *handle = NULL;

	sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, &handle);
	return (struct vfs_file *)handle;
}

void vfs_attach(sqlite3 *connection, struct database_file *database_file)
{
	database_of(connection)->database_file = database_file;
}

void vfs_keep_wal_bytes(sqlite3 *connection, bool keeps)
{
	database_of(connection)->keeps_wal_bytes = keeps;
}
