#include "store/local/sql/checkpoint.h"

#include "index/base/lock.h"

#include <stdlib.h>

/* A sync of less than this takes hardly longer than one of nothing. */
#define UNSYNCED_BYTES_MAX (1 << 20)
#define EARLY_SYNCS_MAX 2

void checkpointer_finish(struct checkpointer *checkpointer)
{
	db_close(checkpointer->db);
	mapped_vectors_destroy(checkpointer->vectors);
	free(checkpointer->records);
}

static void refresh_tables(struct checkpointer *checkpointer)
{
	checkpointer->may_read_directly =
		checkpointer->file_is_whole && mapped_vectors_refresh(checkpointer->vectors);
	checkpointer->may_read_records =
		checkpointer->file_is_whole && mapped_records_refresh(checkpointer->records);
}

static int run_checkpoint(struct checkpointer *checkpointer, struct db *db, int mode,
			  struct error *err)
{
	int frames = 0;
	int copied = 0;

	assert(lock_is_held_for_writing(&checkpointer->file_lock));

	int result = sqlite3_wal_checkpoint_v2(db->handle, "main", mode, &frames, &copied);
	checkpointer->wal_was_emptied = mode == SQLITE_CHECKPOINT_TRUNCATE && result == SQLITE_OK;
	checkpointer->file_is_whole = result == SQLITE_OK && copied == frames;
	refresh_tables(checkpointer);
	return result == SQLITE_OK ? 0 : db_failure(db, result, err);
}

/* NULL until the connection has opened the -wal file. */
static sqlite3_file *wal_file(struct db *db)
{
	sqlite3_file *file = NULL;

	sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_JOURNAL_POINTER, &file);
	return file && file->pMethods ? file : NULL;
}

static sqlite3_int64 wal_size(struct db *db)
{
	sqlite3_file *file = wal_file(db);
	sqlite3_int64 size = 0;

	return file && file->pMethods->xFileSize(file, &size) == SQLITE_OK ? size : 0;
}

/*
 * Syncs the frames that came during the copy. A failure is left for the writer to meet: the kernel
 * tells it to each descriptor, and this one is not the writer's.
 */
static void sync_late_frames(struct db *db, sqlite3_int64 synced)
{
	for (int i = 0; i < EARLY_SYNCS_MAX; i++) {
		sqlite3_int64 size = wal_size(db);

		if (size - synced <= UNSYNCED_BYTES_MAX)
			return;
		wal_file(db)->pMethods->xSync(wal_file(db), SQLITE_SYNC_NORMAL);
		synced = size;
	}
}

/*
 * SQLite leaves this to the checkpoint that copies the last frame, which writers wait for. A
 * failure is left for that one too, as in sync_late_frames.
 */
static void sync_copied_pages(struct db *db)
{
	sqlite3_file *file = NULL;

	sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_FILE_POINTER, &file);
	if (file && file->pMethods)
		file->pMethods->xSync(file, SQLITE_SYNC_NORMAL);
}

/*
 * SQLite 3.7.0 to 3.51.2 corrupt the database if a writer restarts the -wal file just after a
 * checkpoint has read its header (the "WAL-reset" bug). A writer restarts it only if an earlier
 * checkpoint has copied frames that are still there. So this one runs only if the checkpoint before
 * it emptied the file. Every other checkpoint keeps writers out.
 */
void checkpoint_beside_writers(struct checkpointer *checkpointer)
{
	struct error ignored;

	lock_acquire_write(&checkpointer->file_lock);
	sqlite3_int64 size = wal_size(checkpointer->db);
	if (checkpointer->wal_was_emptied)
		run_checkpoint(checkpointer, checkpointer->db, SQLITE_CHECKPOINT_PASSIVE, &ignored);
	lock_release_rwlock(&checkpointer->file_lock);
	if (size > UNSYNCED_BYTES_MAX)
		sync_copied_pages(checkpointer->db);
	sync_late_frames(checkpointer->db, size);
}

int checkpoint_and_truncate(struct checkpointer *checkpointer, struct db *writer, struct error *err)
{
	lock_acquire_write(&checkpointer->file_lock);
	int rc = run_checkpoint(checkpointer, writer, SQLITE_CHECKPOINT_TRUNCATE, err);
	lock_release_rwlock(&checkpointer->file_lock);
	return rc;
}

int direct_reading_start(struct checkpointer *checkpointer, struct db *reader, struct error *err)
{
	int rc = mapped_vectors_create(reader, &checkpointer->vectors, err);

	if (rc == 0)
		rc = mapped_records_create(reader, &checkpointer->records, err);
	checkpointer->file_is_whole |= !checkpointer->db;
	refresh_tables(checkpointer);
	return rc;
}

void direct_reading_stop(struct checkpointer *checkpointer)
{
	lock_acquire_write(&checkpointer->file_lock);
	mapped_vectors_destroy(checkpointer->vectors);
	free(checkpointer->records);
	checkpointer->vectors = NULL;
	checkpointer->records = NULL;
	checkpointer->may_read_directly = false;
	lock_release_rwlock(&checkpointer->file_lock);
}

const struct mapped_vectors *direct_reading_begin(struct checkpointer *checkpointer)
{
	if (!lock_try_acquire_read(&checkpointer->file_lock))
		return NULL;
	if (checkpointer->may_read_directly)
		return checkpointer->vectors;
	lock_release_rwlock(&checkpointer->file_lock);
	return NULL;
}

const struct mapped_records *direct_reading_records(const struct checkpointer *checkpointer)
{
	return checkpointer->may_read_records ? checkpointer->records : NULL;
}

void direct_reading_end(struct checkpointer *checkpointer)
{
	lock_release_rwlock(&checkpointer->file_lock);
}
