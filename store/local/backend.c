/* The local back end: opening and closing a store, its upkeep, and the table of its operations. */
#include "store/local.h"
#include "store/local/apply.h"
#include "store/local/cache/index_file.h"
#include "store/local/cache/indexer.h"
#include "store/local/reading.h"
#include "store/local/recovery/migration.h"
#include "store/local/search/batch.h"
#include "store/local/search/browse.h"
#include "store/local/search/fetch.h"
#include "store/local/stats.h"
#include "store/local/upkeep/janitor.h"
#include "store/local/upkeep/purge.h"
#include "store/local/upkeep/snapshot.h"
#include "store/local/upkeep/vacuum.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* Queries scan the vectors that are not linked yet, so past this many a bulk writer helps. */
#define BACKLOG_MAX 1024
/* For UPKEEP_BOUND_BACKLOG, in values and in vectors: a query scans this in a few milliseconds. */
#define BACKLOG_VALUES_BOUND ((size_t)8 << 20)
#define BACKLOG_BOUND ((size_t)32768)

static int start_threads(struct local_store *store, struct error *err)
{
	if (!store->base.options.read_only) {
		int rc = index_files_sweep(store, false, err);

		if (rc >= 0)
			rc = index_files_remove_ahead(store, err);
		if (rc == 0)
			rc = janitor_start(store, &store->janitor, err);
		if (rc < 0)
			return rc;
		snapshots_sweep(store);
	}
	return indexer_start(store, &store->indexer, err);
}

static int close_store(struct store *store, struct error *err)
{
	struct local_store *local = local_store_of(store);

	janitor_stop(local->janitor);
	indexer_stop(local->indexer);
	snapshots_close(local);
	return local_store_destroy(local, err);
}

static int open_store(const char *dir, const struct store_options *options, struct store **out,
		      struct error *err)
{
	struct folder_lock *folder_lock = NULL;
	struct local_store *store;
	struct error ignored;
	int rc = folder_lock_acquire(dir, !options->read_only, options, &folder_lock, err);

	if (rc == 0 && !options->read_only)
		rc = migration_run(folder_lock, NULL, NULL, err);
	if (rc >= 0)
		rc = local_store_create(&local_backend, folder_lock_path(folder_lock), options,
					NULL, &store, err);
	if (rc < 0) {
		folder_lock_release(folder_lock);
		return rc;
	}
	store->folder_lock = folder_lock;
	rc = start_threads(store, err);
	if (rc < 0)
		close_store(&store->base, &ignored);
	else
		*out = &store->base;
	return rc;
}

static int open_collection(struct store *store, uint64_t ino, struct collection **out,
			   struct error *err)
{
	struct local_collection *collection;
	int rc = local_collection_open(local_store_of(store), ino, &collection, err);

	if (rc == 0)
		*out = &collection->base;
	return rc;
}

static void free_collection(struct collection *collection)
{
	struct local_collection *local = local_collection_of(collection);

	cache_release(local->cache);
	settings_finish(&local->settings);
	free(local);
}

static int bound_backlog(struct local_collection *collection, const struct cancel *cancel,
			 struct error *err)
{
	struct collection_info info;

	if (local_describe(&collection->base, &info, err) < 0)
		return error_result(err);

	size_t bound = MIN(BACKLOG_BOUND, BACKLOG_VALUES_BOUND / MAX(info.dimension, 1));
	return indexer_help(collection, bound, cancel, err);
}

static int upkeep_collection(struct local_collection *collection, enum upkeep_task task,
			     const struct cancel *cancel, struct error *err)
{
	if (task == UPKEEP_PURGE)
		return log_purge(collection, err);
	if (task == UPKEEP_REINDEX)
		return indexer_rebuild(collection, cancel, err);
	if (task == UPKEEP_BOUND_BACKLOG)
		return bound_backlog(collection, cancel, err);
	return indexer_help(collection, task == UPKEEP_KEEP_UP_INDEX ? BACKLOG_MAX : 0, cancel,
			    err);
}

static int upkeep(struct store *store, struct collection *collection, enum upkeep_task task,
		  const struct cancel *cancel, struct error *err)
{
	CLEANUP(collection_set_finish) struct collection_set set = {0};
	struct local_store *local = local_store_of(store);
	struct local_collection *only = local_collection_of(collection);
	int rc = only ? collection_check_present(only, err) : 0;

	if (rc < 0)
		return rc;
	if (task == UPKEEP_FLUSH)
		return engine_flush(local->engine, err);
	if (task == UPKEEP_SYNC)
		return local_sync(local, err);
	if (task == UPKEEP_VACUUM)
		return vacuum(local, cancel, err);
	rc = collection_set_add(&set, local, only, err);
	for (size_t i = 0; rc == 0 && i < set.count; i++) {
		rc = upkeep_collection(set.items[i], task, cancel, err);
		if (rc == -ENOENT && !only)
			rc = 0;
	}
	return rc == 0 && task == UPKEEP_PURGE ? local_sync(local, err) : rc;
}

const struct backend local_backend = {
	.capabilities = STORE_KEEPS_ATTRS | STORE_HAS_LOG | STORE_HAS_SNAPSHOTS |
			STORE_HAS_ATOMIC_BATCHES | STORE_ERASES | STORE_TELLS_CHANGES |
			STORE_HAS_KEYWORDS | STORE_KEEPS_BITS | STORE_HAS_PASSAGES |
			STORE_SCANS_BY_ID | STORE_MOVES_DIRECTORIES,
	.cache_seconds = INFINITY,
	.open = open_store,
	.close = close_store,
	.get_entry = local_get_entry,
	.first_entry = local_first_entry,
	.open_collection = open_collection,
	.open_by_uuid = local_open_by_uuid,
	.free_collection = free_collection,
	.describe = local_describe,
	.get = local_get,
	.scan = local_scan,
	.apply = local_apply,
	.retrieve = local_retrieve,
	.fetch = local_fetch,
	.count = local_count,
	.browse = local_browse,
	.upkeep = upkeep,
	.collection_stats = local_collection_stats,
	.store_stats = local_store_stats,
	.find_vector = local_find_vector,
	.read_log = local_read_log,
	.snapshots = &local_snapshots,
};
