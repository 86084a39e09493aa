/*
 * The database of one store: its writer, its pool of readers, durability, erasure, and the space
 * kept back for a full disk.
 *
 * The write lock is fair: writers get it in the order that they asked, so none starves. A reader
 * holds up erasure for as long as it is open, so nobody keeps one for more than some milliseconds.
 */
#pragma once

#include "store/local/sql/db.h"

#define ENGINE_FILE "vecfs.sqlite3"
/* A new database is built under this name, and renamed once it is whole. */
#define ENGINE_PARTIAL_FILE ENGINE_FILE ".new"

struct engine;

/* `dir` is absolute. A read-only engine writes only if a crash left something to recover. */
int engine_open(const char *dir, bool read_only, struct engine **out, struct error *err);
/* Leaves the database as one file. The engine is gone even if this fails. */
int engine_close(struct engine *engine, struct error *err);

/* The format of its file. */
int engine_format(const struct engine *engine);

/* For a read-only engine: waits for its readers, and lets go of the file. Later ones get ENOENT. */
void engine_abandon(struct engine *engine);

/* One consistent view of the database. Starts as {0}. */
struct reader {
	struct engine *engine;
	struct db *db;
	const struct mapped_vectors *vectors; /* NULL unless that table can be read without SQL */
	const struct mapped_records *records; /* likewise */
};

int reader_begin(struct reader *reader, struct engine *engine, struct error *err);
/*
 * The same, for finding one row with no long values. Each commit costs a reader its cached pages,
 * so during a run of writes this borrows the writer's connection if that is idle. Writers wait
 * meanwhile.
 */
int reader_begin_brief(struct reader *reader, struct engine *engine, struct error *err);
/*
 * After reader_begin: sets `vectors` and `records` to the tables as of the latest checkpoint,
 * unless one is under way. They lack the rows that are newer, and may have some that were deleted.
 */
void reader_go_direct(struct reader *reader);
void reader_finish(struct reader *reader);

/* Takes the write lock, and returns the writer's connection. */
struct db *engine_lock_writer(struct engine *engine);
void engine_unlock_writer(struct engine *engine);
/* Waits until the writers and the checkpoint that are waiting now have run. */
void engine_yield_to_writers(struct engine *engine);
/* For assertions: whether this thread holds the write lock. */
bool engine_holds_writer(struct engine *engine);

/* These three need the write lock. While the disk is full, only what does not grow the store
 * begins. */
int engine_begin(struct engine *engine, bool grows, struct error *err);
int engine_commit(struct engine *engine, struct error *err);
/* After a commit, with the lock still held: says that it removed and replaced no content. */
void engine_note_nothing_to_erase(struct engine *engine);
/* If the disk was full, it makes what room it can, so that a delete is worth another try. */
void engine_rollback(struct engine *engine);

/* With the write lock: keeps back enough room to delete a record of this size. */
void engine_keep_room_for(struct engine *engine, uint64_t record_size);
/* Gives up the room that was kept back for records that have gone. Takes the write lock. */
void engine_fit_reserve(struct engine *engine);

/* Makes what is committed survive a power cut. */
int engine_flush(struct engine *engine, struct error *err);
/* The same, and wipes what was deleted from every file. Takes the write lock. */
int engine_erase(struct engine *engine, struct error *err);
/*
 * The same, but while writers are at work and have only added, the -wal file keeps its size.
 * Cutting it would hold them up, and growing it again would slow them.
 */
int engine_checkpoint(struct engine *engine, struct error *err);
/* Whether anything was written since the last checkpoint. */
bool engine_is_dirty(const struct engine *engine);

/* The bytes in the database, and how many of them are free for reuse. */
int engine_space(struct engine *engine, int64_t *total, int64_t *unused, struct error *err);

/*
 * Copies the database into the empty file at `path`, in steps between which writers go on. SQLite
 * carries their commits over, so the copy ends as the database is at the last step.
 */
int engine_copy(struct engine *engine, const char *path, const struct cancel *cancel,
		struct error *err);
