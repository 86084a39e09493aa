/*
 * The local back end's store and collections in memory.
 *
 * Lock order:
 *   1. store->snapshot_making or store->vacuuming, then store->snapshots_lock
 *   2. collection->loading, then collection->saving, then collection->turn
 *   3. the engine's write lock
 *   4. collection->lock; only whoever has the write lock may hold more than one
 *   5. a reader of the engine
 *   6. the lock for reading large values, in db.c
 *   7. store->lock and the index queue's, under which nothing else is taken
 *
 * A commit holds collection->lock, for writing, of each collection that it changes. So whoever
 * holds a collection's lock, and then begins a reader, sees the tables and the cache agree.
 */
#pragma once

#include "index/base/lock.h"
#include "store/backend.h"
#include "store/local/sql/collections.h"
#include "store/local/sql/engine.h"
#include "store/local/sql/records.h"
#include "store/local/sql/ticket_lock.h"

#include <uthash.h>

/* A collection's counts, which commits keep in step with the tables. */
struct collection_counts {
	uint64_t records, vectors;
	uint64_t bytes;		  /* of all the records' files */
	uint64_t log_last;	  /* the number of the latest entry */
	uint64_t log_first;	  /* of the first that is shown; log_last + 1 if none is */
	uint64_t log_purged;	  /* of the last that has left the table, which may lag behind */
	uint64_t log_last_delete; /* no later entry is a delete */
	int64_t log_oldest_time;  /* in milliseconds; no entry that is shown is older */
};

struct local_collection {
	struct collection base;
	struct local_store *store;
	atomic_bool gone;
	bool lacks_ids; /* as the store was opened, its index of ids had lost some records */
	/* Its newest version is then unknown, and a write could give that to a second record. */
	bool log_end_is_damaged;
	/* time_elapsed() at the latest batch of a bulk writer, and at the latest search. */
	_Atomic double bulk_writer_seen, search_seen;
	UT_hash_handle hh, uuid_handle;

	/* The settings and the counts change only under both this lock and the engine's write lock,
	 * so either is enough to read them. */
	pthread_rwlock_t lock;
	struct settings settings;
	struct collection_counts counts;
	struct search_cache *cache; /* NULL unless some of it is in memory */
	bool is_new; /* it has its first vectors, so building its index is not a rebuild */

	/*
	 * A transaction that begins in the collection holds this throughout, and so does whoever
	 * keeps `lock` for long. Writers thus wait here, and not with the engine's write lock,
	 * which other collections need.
	 */
	struct ticket_lock turn;
	atomic_bool is_in_long_save;

	pthread_mutex_t loading, saving; /* of the cache */
	_Atomic double last_used, last_changed;
	_Atomic uint64_t rebuilds;

	/* Its place in the index queue, under that one's lock. */
	atomic_bool queued;
	struct local_collection *next_queued;
};

struct local_store {
	struct store base;
	struct local_store *live; /* the store itself, unless it is a snapshot */
	struct engine *engine;
	int64_t next_key; /* under the engine's write lock; it only rises, as checkpoint.h needs */

	pthread_mutex_t lock;
	struct local_collection *collections; /* by inode number */
	struct local_collection *collections_by_uuid;

	/* The live store's. */
	struct folder_lock *folder_lock;
	struct indexer *indexer;
	struct index_queue *index_queue; /* NULL unless the indexer runs */
	struct janitor *janitor;
	pthread_mutex_t snapshot_making, vacuuming;
	pthread_mutex_t snapshots_lock;
	struct local_store *snapshots; /* those that are open */
	_Atomic size_t resident; /* the caches' bytes when last counted, plus those loaded since */

	/* A snapshot's. */
	struct local_store *next_snapshot;
	atomic_bool gone;
};

static inline struct local_store *local_store_of(struct store *store)
{
	return (struct local_store *)store;
}

static inline struct local_collection *local_collection_of(struct collection *collection)
{
	return (struct local_collection *)collection;
}

/* Tells the watchers of a failure in the background. */
static inline void report_failure(struct local_store *store,
				  const struct local_collection *collection,
				  const struct error *err)
{
	store_tell_failure(&store->base, collection ? &collection->base : NULL, err);
}

/* store.c */

/*
 * Opens the database and loads its collections. The store has one reference, no threads, and no
 * lock on its folder. `live` is NULL unless for a snapshot.
 */
int local_store_create(const struct backend *backend, const char *dir,
		       const struct store_options *options, struct local_store *live,
		       struct local_store **out, struct error *err);
int local_store_destroy(struct local_store *store, struct error *err);

/* collection.c */

/* Has default settings, and the reference that the store holds once it is registered. */
int collection_create(struct local_store *store, uint64_t ino, const char *uuid,
		      struct local_collection **out, struct error *err);
/* If this fails, the collection is freed. */
int collection_register(struct local_collection *collection, struct error *err);
/* Marks it gone, and drops the store's reference. */
void collection_unregister(struct local_collection *collection);

/* As the calls of store.h. */
int local_collection_open(struct local_store *store, uint64_t ino, struct local_collection **out,
			  struct error *err);
int local_open_by_uuid(struct store *store, const char *uuid, struct collection **out,
		       struct error *err);
struct local_collection *local_collection_retain(struct local_collection *collection);
void local_collection_release(struct local_collection *collection);
/* For `CLEANUP(local_collection_release_pointer) struct local_collection *collection`. */
void local_collection_release_pointer(struct local_collection **collection);

/* ENOENT once the collection, or its snapshot, is removed. */
int collection_check_present(const struct local_collection *collection, struct error *err);
/* Begins a reader, unless the collection is gone. */
int collection_read(struct local_collection *collection, struct reader *reader, struct error *err);
/* As record_find, but a record that a damaged index may be hiding is EIO, and not absent. */
int collection_find_record(const struct local_collection *collection, struct db *db, struct span id,
			   struct record_row *out, struct error *err);
struct collection_counts collection_get_counts(struct local_collection *collection);
/* Stores the number of the last log entry that has been removed. */
int collection_save_purged(struct db *db, const struct local_collection *collection,
			   uint64_t purged, struct error *err);
/* Moves log_first to where keep_entries allows. */
void counts_limit_log(struct collection_counts *counts, const struct settings *settings);

/* References to collections. Starts as {0}. */
struct collection_set {
	struct local_collection **items;
	size_t count;
};

/* Adds `only`, or if that is NULL every collection of the store. */
int collection_set_add(struct collection_set *set, struct local_store *store,
		       struct local_collection *only, struct error *err);
/* Adds the collections of the live store and of its open snapshots. */
int collection_set_add_with_snapshots(struct collection_set *set, struct local_store *live,
				      struct error *err);
void collection_set_finish(struct collection_set *set);
