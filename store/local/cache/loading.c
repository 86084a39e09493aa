#include "store/local/cache/loading.h"

#include "store/local/cache/fill.h"
#include "store/local/cache/index_file.h"
#include "store/local/cache/keywords.h"
#include "store/local/cache/orders.h"
#include "store/local/cache/residency.h"
#include "store/local/state/index_queue.h"

#include <stdlib.h>

/* How long a slice of loading keeps others from the collection. */
#define SLICE_SECONDS 0.01
#define ROWS_BETWEEN_CLOCKS 64

/* Puts an unfilled cache in place, unless the settings change meanwhile. */
static int start_loading(struct local_collection *collection, unsigned parts, struct error *err)
{
	CLEANUP(cache_release_pointer) struct search_cache *cache = calloc(1, sizeof(*cache));

	if (!cache)
		return error_nomem(err);
	assert(lock_is_held(&collection->loading));
	cache->references = 1;
	memo_init(&cache->memo);
	cache->is_indexed = parts & CACHE_INDEX;
	cache->saved_at = time_elapsed();
	lock_acquire_read(&collection->lock);
	cache->config = cache_config(&collection->settings);
	uint64_t position = collection->counts.log_last;
	lock_release_rwlock(&collection->lock);

	if (cache->is_indexed && cache->config.dimension) {
		int rc = index_file_load(collection, position, cache, err);

		if (rc == -ENOMEM)
			return rc;
		if (rc < 0)
			report_failure(collection->store, collection, err);
		rc = cache->index ? 0 : hnsw_create(&cache->config, &cache->index, err);
		if (rc < 0)
			return rc;
	}

	lock_acquire_write(&collection->lock);
	if (cache_config_equal(cache->config, cache_config(&collection->settings))) {
		collection->cache = cache;
		cache = NULL;
	}
	lock_release_rwlock(&collection->lock);
	return 0;
}

static void end_loading(struct local_collection *collection, struct search_cache *cache)
{
	struct rows *rows = &cache->rows;

	if (cache->from_file) {
		hnsw_load_end(cache->index);
		for (uint32_t row = 0; row < rows->count; row++)
			if (rows->items[row].version && !row_is_filled(rows, row))
				rows_remove(rows, row);
	} else if (cache->is_indexed && collection->counts.vectors && !collection->is_new) {
		cache->rebuilding = true;
		collection->rebuilds++;
	}
	if (cache->is_indexed)
		collection->is_new = false;
	cache->loaded_ino = ALL_LOADED;
}

static bool slice_is_over(size_t done, double started)
{
	return done % ROWS_BETWEEN_CLOCKS == 0 && time_elapsed() - started > SLICE_SECONDS;
}

static int load_records(struct local_collection *collection, struct reader *reader,
			struct error *err)
{
	struct search_cache *cache = collection->cache;
	double started = time_elapsed();
	reader_go_direct(reader);

	CLEANUP(sql_finish)
	struct sql sql = record_select_headers(reader->db, collection->base.ino, cache->loaded_ino);
	struct restore_batch batch = {.cache = cache, .table = reader->vectors};
	int rc;

	for (size_t done = 1; (rc = sql_step(&sql, err)) > 0; done++) {
		rc = cache_fill_record(cache, &sql, &batch, err);
		if (rc < 0)
			return rc;
		cache->loaded_ino = record_header_ino(&sql);
		if (slice_is_over(done, started))
			return cache_fill_flush(&batch, reader->db, err);
	}
	if (rc >= 0)
		rc = cache_fill_flush(&batch, reader->db, err);
	if (rc < 0)
		return rc;
	if (cache->rows.filled_count != collection->counts.records)
		return db_damaged(err);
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

static int load_orders(struct search_cache *cache, struct db *db, unsigned parts, struct error *err)
{
	double started = time_elapsed();
	int rc = 0;

	for (size_t done = 1; rc == 0 && !cache_is_full(cache, parts & CACHE_ORDERS) &&
			      !slice_is_over(done, started);
	     done++)
		rc = orders_load_row(cache, db, parts, err);
	return rc;
}

/* Returns 1 once there is nothing left to load. */
static int load_slice(struct local_collection *collection, unsigned parts, struct error *err)
{
	struct reader reader = {0};
	int rc = 0;

	lock_acquire_write(&collection->lock);
	if (collection->cache && !collection->cache->is_indexed && parts & CACHE_INDEX)
		cache_drop(collection);

	struct search_cache *cache = collection->cache;
	bool lacks_only_keywords = cache_is_full(cache, parts & ~(unsigned)CACHE_KEYWORDS);
	if (cache && !lacks_only_keywords)
		rc = collection_read(collection, &reader, err);
	if (reader.db && cache->loaded_ino != ALL_LOADED)
		rc = load_records(collection, &reader, err);
	else if (reader.db && !cache_is_full(cache, parts & CACHE_FACETS))
		rc = load_facets(cache, reader.db, err);
	else if (reader.db)
		rc = load_orders(cache, reader.db, parts, err);
	reader_finish(&reader);
	if (rc < 0)
		cache_drop(collection);
	else if (cache_is_full(cache, parts))
		rc = 1;
	lock_release_rwlock(&collection->lock);
	if (rc == 0 && lacks_only_keywords)
		return keywords_load_slice(collection, err);
	return rc == 0 && !cache ? start_loading(collection, parts, err) : rc;
}

int cache_load(struct local_collection *collection, unsigned parts, const struct cancel *cancel,
	       struct error *err)
{
	return cache_load_until(collection, parts, 0, cancel, err);
}

int cache_load_until(struct local_collection *collection, unsigned parts, double deadline,
		     const struct cancel *cancel, struct error *err)
{
	int rc;

	lock_acquire_read(&collection->lock);
	bool full = cache_is_full(collection->cache, parts);
	lock_release_rwlock(&collection->lock);
	if (full)
		return 0;

	do {
		collection->last_used = time_elapsed();
		rc = collection_check_present(collection, err);
		if (rc >= 0)
			rc = cancel_check(cancel, err);
		if (rc < 0)
			break;
		lock_acquire(&collection->loading);
		engine_yield_to_writers(collection->store->engine);
		rc = load_slice(collection, parts, err);
		lock_release(&collection->loading);
		if (rc == 0 && deadline != 0 && time_elapsed() > deadline)
			return 1;
	} while (rc == 0);
	if (rc < 0)
		return rc;
	if (parts & CACHE_INDEX)
		index_queue_add(collection);
	residency_admit(collection);
	return 0;
}
