/* Filling a cache, a slice at a time. */
#include "store/local/cache/fill.h"
#include "store/local/cache/index_file.h"
#include "store/local/cache/indexer.h"
#include "store/local/cache/residency.h"

#include <stdlib.h>

/* How long a slice of loading keeps others from the collection. */
#define SLICE_SECONDS 0.01
#define ROWS_BETWEEN_CLOCKS 64

/* Puts an unfilled cache in place, unless the settings change meanwhile. */
static int start_loading(struct collection *collection, struct error *err)
{
	CLEANUP(cache_release_pointer) struct search_cache *cache = calloc(1, sizeof(*cache));

	if (!cache)
		return error_nomem(err);
	cache->references = 1;
	cache->saved_at = time_elapsed();
	pthread_rwlock_rdlock(&collection->lock);
	cache->config = cache_config(&collection->settings);
	uint64_t position = collection->counts.log_last;
	pthread_rwlock_unlock(&collection->lock);

	int rc = cache->config.dimension ? index_file_load(collection, position, cache, err) : 0;
	if (rc < 0 && rc != -ENOMEM)
		store_report(collection->store, collection, err);
	if (rc == -ENOMEM || (cache->config.dimension && !cache->index &&
			      (rc = hnsw_create(&cache->config, &cache->index, err)) < 0))
		return rc;

	pthread_rwlock_wrlock(&collection->lock);
	if (cache_config_equal(cache->config, cache_config(&collection->settings))) {
		collection->cache = cache;
		cache = NULL;
	}
	pthread_rwlock_unlock(&collection->lock);
	return 0;
}

static void end_loading(struct collection *collection, struct search_cache *cache)
{
	struct rows *rows = &cache->rows;

	if (cache->from_file) {
		hnsw_load_end(cache->index);
		for (uint32_t row = 0; row < rows->count; row++)
			if (rows->items[row].version && !row_is_filled(rows, row))
				rows_remove(rows, row);
	} else if (collection->counts.vectors && !collection->is_new) {
		cache->rebuilding = true;
		collection->rebuilds++;
	}
	collection->is_new = false;
	cache->loaded_ino = ALL_LOADED;
}

static bool slice_is_over(size_t done, double started)
{
	return done % ROWS_BETWEEN_CLOCKS == 0 && time_elapsed() - started > SLICE_SECONDS;
}

static int load_records(struct collection *collection, struct reader *reader, struct error *err)
{
	struct search_cache *cache = collection->cache;
	double started = time_elapsed();
	reader_go_direct(reader);

	SQL(sql, reader->db, SELECT_CACHED "WHERE collection = ? AND ino > ? ORDER BY ino",
	    INT(collection->ino), INT(cache->loaded_ino));
	struct restore_batch batch = {.cache = cache, .table = reader->vectors};
	int rc;

	for (size_t done = 1; (rc = sql_step(&sql, err)) > 0; done++) {
		if ((rc = cache_fill_record(cache, &sql, &batch, err)) < 0)
			return rc;
		cache->loaded_ino = (uint64_t)sql_int(&sql, CACHED_INO);
		if (slice_is_over(done, started))
			return cache_fill_flush(&batch, reader->db, err);
	}
	if (rc < 0 || (rc = cache_fill_flush(&batch, reader->db, err)) < 0)
		return rc;
	if (cache->rows.filled_count != collection->counts.records)
		return db_failure(reader->db, SQLITE_CORRUPT, err);
	end_loading(collection, cache);
	return 0;
}

static int load_facets(struct search_cache *cache, struct db *db, struct error *err)
{
	double started = time_elapsed();
	int rc = cache->facets ? 0 : facets_create(&cache->facets, err);

	while (rc == 0 && cache->faceted_rows < cache->rows.count) {
		uint32_t row = cache->faceted_rows++;

		if (row_is_filled(&cache->rows, row))
			rc = cache_fill_facets(cache, db, row, err);
		if (slice_is_over(row + 1, started))
			return rc;
	}
	cache->faceted_rows = NO_ROW;
	return rc;
}

/* Returns 1 once there is nothing left to load. */
static int load_slice(struct collection *collection, bool with_facets, struct error *err)
{
	struct reader reader = {0};
	int rc = 0;

	pthread_rwlock_wrlock(&collection->lock);
	struct search_cache *cache = collection->cache;
	if (cache && !cache_is_full(cache, with_facets) &&
	    (rc = collection_read(collection, &reader, err)) == 0)
		rc = cache->loaded_ino == ALL_LOADED ? load_facets(cache, reader.db, err)
						     : load_records(collection, &reader, err);
	reader_finish(&reader);
	if (rc < 0)
		cache_drop(collection);
	else if (cache_is_full(cache, with_facets))
		rc = 1;
	pthread_rwlock_unlock(&collection->lock);
	return rc == 0 && !cache ? start_loading(collection, err) : rc;
}

int cache_load(struct collection *collection, bool with_facets, const struct cancel *cancel,
	       struct error *err)
{
	int rc;

	pthread_rwlock_rdlock(&collection->lock);
	bool full = cache_is_full(collection->cache, with_facets);
	pthread_rwlock_unlock(&collection->lock);
	if (full)
		return 0;

	do {
		collection->last_used = time_elapsed();
		if ((rc = collection_check_present(collection, err)) < 0 ||
		    (rc = cancel_check(cancel, err)) < 0)
			break;
		/* Queueing for the turn lets the writers that wait go before each slice. */
		pthread_mutex_lock(&collection->loading);
		engine_lock_writer(collection->store->engine);
		engine_unlock_writer(collection->store->engine);
		rc = load_slice(collection, with_facets, err);
		pthread_mutex_unlock(&collection->loading);
	} while (rc == 0);
	if (rc < 0)
		return rc;
	indexer_wake(collection);
	residency_admit(collection);
	return 0;
}
