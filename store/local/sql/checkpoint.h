/*
 * Copying the -wal file into the database file, and reading that file without SQL in between.
 *
 * After a checkpoint that copied every frame, the file is the database as it was at one commit,
 * however many have come since. The vector under a key never changes, and an open store never
 * gives a key out twice. So a vector that is found there is the right one, and one that is newer is
 * not found.
 */
#pragma once

#include "store/local/sql/mapped_records.h"
#include "store/local/sql/vectors.h"

#include <pthread.h>
#include <stdatomic.h>

struct checkpointer {
	struct db *db; /* for copying beside the writers; NULL if the engine is frozen */

	pthread_rwlock_t file_lock; /* a checkpoint writes; those who read without SQL read */
	/* No writer can restart the -wal file before the next checkpoint. */
	atomic_bool may_go_beside_writers;
	/* Frames in the -wal file: at the latest commit, and at the latest checkpoint or -1. */
	_Atomic int committed_frames, seen_frames;
	bool file_is_whole; /* no checkpoint has left it between two commits */
	struct mapped_vectors *vectors;
	struct mapped_records *records;
	bool may_read_directly, may_read_records;
};

#define CHECKPOINTER_INITIALIZER                                                                   \
	{                                                                                          \
		.file_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP                     \
	}

void checkpointer_finish(struct checkpointer *checkpointer);

/* Lets the checkpointer hear of each commit. */
void checkpointer_watch(struct checkpointer *checkpointer, struct db *writer);

/* These two do what they can while writers go on, so that checkpoint_and_empty has little left. */
void checkpoint_beside_writers(struct checkpointer *checkpointer);
void checkpoint_sync_late_frames(struct checkpointer *checkpointer);

/* After checkpoint_beside_writers, for a caller who holds the write lock: whether any wrote since.
 */
bool checkpoint_was_overtaken(const struct checkpointer *checkpointer);
/* Likewise: if they wrote much, it lets checkpoint_beside_writers run again, and returns true. */
bool checkpoint_allow_another(struct checkpointer *checkpointer);

/*
 * Copies the rest, and empties the -wal file. With `keeps_bytes` the file is empty only to SQLite,
 * whose next frames go over the old ones. The caller holds the write lock.
 */
int checkpoint_and_empty(struct checkpointer *checkpointer, struct db *writer, bool keeps_bytes,
			 struct error *err);

/* Finds the tables, once, before any other thread has the engine. */
int direct_reading_start(struct checkpointer *checkpointer, struct db *reader, struct error *err);
/* Waits for those who are reading directly, and lets no others begin. */
void direct_reading_stop(struct checkpointer *checkpointer);
/* NULL if the file cannot be read now. Otherwise checkpoints wait until direct_reading_end. */
const struct mapped_vectors *direct_reading_begin(struct checkpointer *checkpointer);
/* Between those two calls: the table of records, or NULL if it cannot be read. */
const struct mapped_records *direct_reading_records(const struct checkpointer *checkpointer);
void direct_reading_end(struct checkpointer *checkpointer);
