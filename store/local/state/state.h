/*
 * The state of a store and of its collections, shared by the files of store/ and by nothing else.
 *
 * Lock order:
 *   1. store->snapshot_making or store->vacuuming, then store->snapshots_lock
 *   2. collection->loading, then collection->saving
 *   3. the engine's turn to write
 *   4. collection->lock; only whoever has the turn may hold more than one
 *   5. a reader of the engine
 *   6. the right to read large values, in db.c
 *   7. store->lock and the indexer's, under which nothing else is taken
 *
 * A commit happens under the write lock of each collection that it changes. So whoever holds a
 * collection's lock, and then begins a reader, sees the tables and the cache agree.
 */
#pragma once

#include "store/format/settings.h"
#include "store/local/sql/collections.h"
#include "store/local/sql/engine.h"
#include "store/records/watchers.h"
#include "store/store.h"

#include <pthread.h>
#include <stdatomic.h>
#include <uthash.h>

/* A collection's counts, which commits keep in step with the tables. */
struct collection_counts {
	uint64_t records, vectors;
	uint64_t bytes;		 /* of all the records' files */
	uint64_t log_last;	 /* the number of the latest entry */
	uint64_t log_first;	 /* of the first that is shown; log_last + 1 if none is */
	uint64_t log_purged;	 /* of the last that has left the table, which may lag behind */
	int64_t log_oldest_time; /* in milliseconds; no entry that is shown is older */
};

struct collection {
	struct store *store;
	uint64_t ino;
	char uuid[UUID_SIZE];
	atomic_int references;
	atomic_bool gone;
	UT_hash_handle hh;

	/* The settings and the counts change only with both this lock and the turn, so either is
	 * enough to read them. */
	pthread_rwlock_t lock;
	struct settings settings;
	struct collection_counts counts;
	struct search_cache *cache; /* NULL unless the index is in memory */
	bool is_new; /* its first vectors have come, and have no index to rebuild yet */

	_Atomic uint64_t log_position; /* counts.log_last, without the lock */

	pthread_mutex_t loading, saving; /* of the cache */
	_Atomic double last_used, last_changed;
	_Atomic uint64_t rebuilds, passages_embedded;

	/* The indexer's, under its lock. */
	atomic_bool queued;
	struct collection *next_queued;
};

struct store {
	char *path;
	struct store_options options;
	struct engine *engine;
	atomic_int references;
	_Atomic uint64_t next_ino;
	int64_t next_key; /* under the turn */

	pthread_mutex_t lock;
	struct collection *collections; /* by inode number */

	struct store *live; /* the store itself, unless it is a snapshot */

	/* The live store's. */
	struct embedders *embedders;
	struct indexer *indexer;
	struct folder_lock *folder_lock;
	struct janitor *janitor;
	struct watcher_list watchers;
	struct past_vectors *past_vectors;
	pthread_mutex_t snapshot_making, vacuuming;
	pthread_mutex_t snapshots_lock;
	struct store *snapshots;  /* those that are open */
	_Atomic size_t answering; /* the bytes of all the answers that are being made */
	_Atomic size_t resident; /* the indexes' bytes when last counted, plus those loaded since */

	/* A snapshot's. */
	struct store *next_snapshot;
	uint64_t number;
	atomic_bool gone;
};

/*
 * A store with no threads and no owner, with one reference. `live` is NULL unless for a snapshot.
 */
int store_create(const char *dir, const struct store_options *options, struct store *live,
		 struct store **out, struct error *err);
int store_destroy(struct store *store, struct error *err);
/* EROFS for a snapshot or a read-only mount. */
int store_check_writable(const struct store *store, struct error *err);
/* Tells whoever mounted of a failure in the background. `collection` may be NULL. */
void store_report(struct store *store, const struct collection *collection,
		  const struct error *err);

/* Has one reference, which collection_register takes over, and default settings. */
int collection_create(struct store *store, uint64_t ino, const char *uuid, struct collection **out,
		      struct error *err);
int collection_register(struct collection *collection, struct error *err);
/* Marks it gone, and drops the store's reference. */
void collection_unregister(struct collection *collection);
/* Registers every collection in the tables, and sets the store's counters from them. */
int collections_load(struct store *store, struct error *err);

/* For `CLEANUP(collection_release_pointer) struct collection *collection`. */
void collection_release_pointer(struct collection **collection);
/* ENOENT once the collection, or its snapshot, is removed. */
int collection_check_present(const struct collection *collection, struct error *err);
/* Begins a reader, unless the collection is gone. */
int collection_read(struct collection *collection, struct reader *reader, struct error *err);
struct collection_counts collection_get_counts(struct collection *collection);
/*
 * For the end of a scan of all the records, which began at log position `position`. A damaged index
 * can hide records, so if nothing was written meanwhile, this fails unless the count is right.
 */
int collection_check_scan(struct collection *collection, uint64_t position, uint64_t records_seen,
			  struct error *err);
/* Stores the number of the last log entry that has been removed. */
int collection_save_purged(struct db *db, const struct collection *collection, uint64_t purged,
			   struct error *err);
/* Moves log_first to where keep_entries allows. */
void counts_limit_log(struct collection_counts *counts, const struct settings *settings);

/* References to collections. Starts as {0}. */
struct collection_set {
	struct collection **items;
	size_t count;
};

/* Adds `only`, or if that is NULL every collection of the store. */
int collection_set_add(struct collection_set *set, struct store *store, struct collection *only,
		       struct error *err);
/* Adds the collections of the live store and of its open snapshots. */
int collection_set_add_family(struct collection_set *set, struct store *live, struct error *err);
void collection_set_finish(struct collection_set *set);
