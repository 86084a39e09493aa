#include "store/local/sql/checkpoint.h"

#include "index/base/lock.h"
#include "store/local/disk/vfs.h"

#include <stdlib.h>

/* A sync of less than this takes hardly longer than one of nothing. */
#define UNSYNCED_FRAMES_MAX 128
#define EARLY_SYNCS_MAX 2

void checkpointer_finish(struct checkpointer *checkpointer)
{
	db_close(checkpointer->db);
	mapped_vectors_destroy(checkpointer->vectors);
	free(checkpointer->records);
}

static int note_commit(void *context, sqlite3 *handle, const char *name, int frames)
{
	((struct checkpointer *)context)->committed_frames = frames;
	return SQLITE_OK;
}

void checkpointer_watch(struct checkpointer *checkpointer, struct db *writer)
{
	sqlite3_wal_hook(writer->handle, note_commit, checkpointer);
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
	checkpointer->may_go_beside_writers =
		mode == SQLITE_CHECKPOINT_TRUNCATE && result == SQLITE_OK;
	checkpointer->seen_frames = result == SQLITE_OK ? frames : -1;
	checkpointer->file_is_whole = result == SQLITE_OK && copied == frames;
	refresh_tables(checkpointer);
	return result == SQLITE_OK ? 0 : db_failure(db, result, err);
}

/*
 * Syncs the database file or the -wal file, if the connection has opened it. A failure is left for
 * the writer to meet: the kernel tells it to each descriptor, and this one is not the writer's.
 */
static void sync_early(struct db *db, int which_file)
{
	sqlite3_file *file = NULL;

	sqlite3_file_control(db->handle, "main", which_file, &file);
	if (file && file->pMethods)
		file->pMethods->xSync(file, SQLITE_SYNC_NORMAL);
}

/*
 * SQLite 3.7.0 to 3.51.2 corrupt the database if a writer restarts the -wal file just after a
 * checkpoint has read its header (the "WAL-reset" bug). A writer restarts it only if the file has
 * frames, and an earlier checkpoint has copied them all. So this one runs only if the checkpoint
 * before it emptied the file, or if frames are known to have come since. Every other checkpoint
 * keeps writers out.
 */
void checkpoint_beside_writers(struct checkpointer *checkpointer)
{
	struct error ignored;

	lock_acquire_write(&checkpointer->file_lock);
	checkpointer->seen_frames = -1;
	if (checkpointer->may_go_beside_writers)
		run_checkpoint(checkpointer, checkpointer->db, SQLITE_CHECKPOINT_PASSIVE, &ignored);
	int seen = checkpointer->seen_frames;
	lock_release_rwlock(&checkpointer->file_lock);
	/* SQLite leaves this to the checkpoint that copies the last frame, which writers wait for.
	 */
	if (seen > UNSYNCED_FRAMES_MAX)
		sync_early(checkpointer->db, SQLITE_FCNTL_FILE_POINTER);
}

void checkpoint_sync_late_frames(struct checkpointer *checkpointer)
{
	int synced = checkpointer->seen_frames;

	for (int i = 0; i < EARLY_SYNCS_MAX; i++) {
		int frames = checkpointer->committed_frames;

		if (frames - synced <= UNSYNCED_FRAMES_MAX)
			return;
		sync_early(checkpointer->db, SQLITE_FCNTL_JOURNAL_POINTER);
		synced = frames;
	}
}

bool checkpoint_was_overtaken(const struct checkpointer *checkpointer)
{
	int seen = checkpointer->seen_frames;

	return seen > 0 && checkpointer->committed_frames != seen;
}

bool checkpoint_allow_another(struct checkpointer *checkpointer)
{
	if (!checkpoint_was_overtaken(checkpointer) ||
	    checkpointer->committed_frames - checkpointer->seen_frames <= UNSYNCED_FRAMES_MAX)
		return false;
	checkpointer->may_go_beside_writers = true;
	return true;
}

int checkpoint_and_empty(struct checkpointer *checkpointer, struct db *writer, bool keeps_bytes,
			 struct error *err)
{
	lock_acquire_write(&checkpointer->file_lock);
	vfs_keep_wal_bytes(writer->handle, keeps_bytes);

	int rc = run_checkpoint(checkpointer, writer, SQLITE_CHECKPOINT_TRUNCATE, err);
	vfs_keep_wal_bytes(writer->handle, false);
	if (rc == 0)
		checkpointer->committed_frames = 0;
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
