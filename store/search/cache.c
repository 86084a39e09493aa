#include "store/search/cache.h"

#include "store/search/index_file.h"
#include "store/search/indexer.h"
#include "store/search/residency.h"

#include <stdlib.h>

/* How long a slice of loading keeps others from the collection. */
#define SLICE_SECONDS 0.01
#define ROWS_BETWEEN_CLOCKS 64
#define LOT_ROWS 2048
#define LOT_VALUES ((size_t)1 << 20)

/* Rows of one vector each that the index file knew, waiting to be restored together. */
struct lot {
	struct cache *cache;
	const struct direct *table;
	size_t count;
	uint32_t rows[LOT_ROWS];
};

struct cache *cache_acquire(struct collection *collection)
{
	pthread_rwlock_rdlock(&collection->lock);
	struct cache *cache = collection->cache;
	if (cache)
		cache->references++;
	pthread_rwlock_unlock(&collection->lock);
	return cache;
}

void cache_release(struct cache *cache)
{
	if (!cache || --cache->references > 0)
		return;
	hnsw_destroy(cache->index);
	facets_destroy(cache->facets);
	rows_finish(&cache->rows);
	free(cache);
}

void cache_release_pointer(struct cache **cache)
{
	cache_release(*cache);
}

size_t cache_memory(const struct cache *cache)
{
	if (!cache)
		return 0;
	return sizeof(*cache) + rows_memory(&cache->rows) +
	       (cache->index ? hnsw_memory(cache->index) : 0) +
	       (cache->facets ? facets_memory(cache->facets) : 0);
}

bool cache_has_work(const struct cache *cache, size_t backlog)
{
	return cache->index &&
	       (hnsw_backlog(cache->index) > backlog || hnsw_wants_recode(cache->index));
}

void cache_drop(struct collection *collection)
{
	if (collection->cache)
		collection->cache->dropped = true;
	cache_release(collection->cache);
	collection->cache = NULL;
}

static bool is_faceted(const struct cache *cache, uint32_t row)
{
	return cache->facets && row < cache->faceted_rows;
}

static int add_facets(struct cache *cache, struct db *db, uint32_t row, struct error *err)
{
	SQL(sql, db, "SELECT metadata FROM records WHERE key = ?", INT(cache->rows.items[row].key));
	int rc = sql_step(&sql, err);

	return rc <= 0 ? rc : facets_add(cache->facets, row, sql_span(&sql, 0), err);
}

/* Only what a cache keeps: the other columns would take a tenth of a load's time. */
#define SELECT_CACHED "SELECT ino, id, key, version, dimension, vectors, has_passages FROM records "
#define CACHED_ID 1

static struct stored cached_from_row(const struct sql *sql)
{
	return (struct stored){
		.key = sql_int(sql, 2),
		.version = (uint64_t)sql_int(sql, 3),
		.dimension = (size_t)sql_int(sql, 4),
		.vector_count = (size_t)sql_int(sql, 5),
		.has_passages = sql_int(sql, 6),
	};
}

static int add_vectors(struct cache *cache, struct db *db, const struct direct *table,
		       const struct stored *stored, uint32_t row, bool saved, struct error *err)
{
	size_t dimension = cache->config.dimension;
	size_t count = stored->vector_count;

	if (!cache->index || stored->dimension != dimension)
		return error_set(err, EIO, "a record has the wrong dimension; run vecfs check");

	CLEANUP(free_pointer) float *vectors = reallocarray(NULL, count, dimension * sizeof(float));
	if (!vectors)
		return error_nomem(err);
	int rc = vectors_fetch(db, table, stored->key, dimension, count, vectors, err);
	return rc < 0 ? rc
		      : (saved ? hnsw_restore : hnsw_add)(cache->index, row, vectors, count, err);
}

static bool read_directly(void *context, uint32_t row, float *out)
{
	const struct lot *lot = context;

	return vector_load_directly(lot->table, lot->cache->rows.items[row].key,
				    lot->cache->config.dimension, out);
}

static int restore_lot(struct lot *lot, struct db *db, struct error *err)
{
	struct cache *cache = lot->cache;
	struct stored stored = {.dimension = cache->config.dimension, .vector_count = 1};
	int rc = 0;

	if (lot->count)
		hnsw_restore_many(cache->index, lot->rows, lot->count, read_directly, lot);
	for (size_t i = 0; rc == 0 && i < lot->count; i++) {
		if (lot->rows[i] == HNSW_NO_OWNER)
			continue;
		stored.key = cache->rows.items[lot->rows[i]].key;
		rc = add_vectors(cache, db, lot->table, &stored, lot->rows[i], true, err);
	}
	lot->count = 0;
	return rc;
}

static int add_or_defer(struct lot *lot, struct db *db, const struct stored *stored, uint32_t row,
			bool saved, struct error *err)
{
	size_t dimension = lot->cache->config.dimension;

	if (!lot->table || !saved || stored->vector_count != 1 || stored->dimension != dimension ||
	    !lot->cache->index)
		return add_vectors(lot->cache, db, lot->table, stored, row, saved, err);
	lot->rows[lot->count++] = row;
	return lot->count == LOT_ROWS || lot->count * dimension >= LOT_VALUES
		       ? restore_lot(lot, db, err)
		       : 0;
}

/* A version that the index file knew has its row already, and its place in the graph. */
static int add_record(struct cache *cache, const struct sql *sql, struct lot *lot,
		      struct error *err)
{
	struct stored stored = cached_from_row(sql);
	uint32_t row = rows_lookup(&cache->rows, stored.version);
	bool saved = row != NO_ROW;
	int rc = 0;

	if (stored.version == 0 || (saved && row_is_filled(&cache->rows, row)))
		return error_set(err, EIO, "a record's version is damaged; run vecfs check");
	if (!saved)
		rc = rows_add(&cache->rows, stored.version, cache->loaded_ino == ALL_LOADED, &row,
			      err);
	if (rc < 0 ||
	    (rc = rows_fill(&cache->rows, row, stored.key, sql_span(sql, CACHED_ID), err)) < 0 ||
	    (stored.vector_count &&
	     (rc = lot ? add_or_defer(lot, sql->db, &stored, row, saved, err)
		       : add_vectors(cache, sql->db, NULL, &stored, row, saved, err)) < 0))
		return rc;
	cache->rows.items[row].has_passages = stored.has_passages;
	return is_faceted(cache, row) ? add_facets(cache, sql->db, row, err) : 0;
}

static int follow(struct cache *cache, const struct edit *edit, struct db *db, struct error *err)
{
	/* A later edit of the same commit may have replaced this version, and will add its own. */
	SQL(sql, db, SELECT_CACHED "WHERE key = ? AND version = ?", INT(edit->key),
	    INT(edit->version));
	int adds = edit->version && edit->ino <= cache->loaded_ino ? sql_step(&sql, err) : 0;
	uint32_t row = edit->old_version ? rows_lookup(&cache->rows, edit->old_version) : NO_ROW;
	int rc = 0;

	if (adds < 0)
		return adds;
	if (row == NO_ROW || !row_is_filled(&cache->rows, row))
		return adds ? add_record(cache, &sql, NULL, err) : 0;
	if (edit->version == edit->old_version) {
		cache->rows.items[row].key = edit->key;
		return 0;
	}
	if (is_faceted(cache, row) &&
	    (rc = facets_remove(cache->facets, row, buffer_span(&edit->old_metadata), err)) < 0)
		return rc;
	if (adds && edit->same_vectors && cache->rows.items[row].key == edit->key) {
		rows_relabel(&cache->rows, row, edit->version);
		return is_faceted(cache, row) ? add_facets(cache, db, row, err) : 0;
	}
	if (cache->index)
		hnsw_remove(cache->index, row);
	rows_remove(&cache->rows, row);
	return adds ? add_record(cache, &sql, NULL, err) : 0;
}

void cache_follow(const struct edit *edit, struct db *db)
{
	struct collection *collection = edit->collection;
	struct error err;

	if (!collection->cache)
		return;
	/* An equal record that takes another inode number may cross the point of loading. */
	if ((edit->renumbered && collection->cache->loaded_ino != ALL_LOADED) ||
	    ((edit->version || edit->old_version) && follow(collection->cache, edit, db, &err) < 0))
		cache_drop(collection);
}

static struct hnsw_config graph_config(const struct settings *settings)
{
	return (struct hnsw_config){settings->space, settings->dimension, settings->max_neighbors,
				    settings->ef_construction};
}

static bool same_graph(struct hnsw_config a, struct hnsw_config b)
{
	return a.space == b.space && a.dimension == b.dimension &&
	       a.max_neighbors == b.max_neighbors && a.ef_construction == b.ef_construction;
}

bool cache_suits_both(const struct settings *a, const struct settings *b)
{
	return same_graph(graph_config(a), graph_config(b));
}

/* Puts an unfilled cache in place, unless the settings change meanwhile. */
static int start_loading(struct collection *collection, struct error *err)
{
	CLEANUP(cache_release_pointer) struct cache *cache = calloc(1, sizeof(*cache));

	if (!cache)
		return error_nomem(err);
	cache->references = 1;
	cache->saved_at = time_elapsed();
	pthread_rwlock_rdlock(&collection->lock);
	cache->config = graph_config(&collection->settings);
	uint64_t position = collection->tally.log_last;
	pthread_rwlock_unlock(&collection->lock);

	int rc = cache->config.dimension ? index_file_load(collection, position, cache, err) : 0;
	if (rc < 0 && rc != -ENOMEM)
		store_report(collection->store, collection, err);
	if (rc == -ENOMEM || (cache->config.dimension && !cache->index &&
			      (rc = hnsw_create(&cache->config, &cache->index, err)) < 0))
		return rc;

	pthread_rwlock_wrlock(&collection->lock);
	if (same_graph(cache->config, graph_config(&collection->settings))) {
		collection->cache = cache;
		cache = NULL;
	}
	pthread_rwlock_unlock(&collection->lock);
	return 0;
}

static void end_loading(struct collection *collection, struct cache *cache)
{
	struct rows *rows = &cache->rows;

	if (cache->from_file) {
		hnsw_load_end(cache->index);
		for (uint32_t row = 0; row < rows->count; row++)
			if (rows->items[row].version && !row_is_filled(rows, row))
				rows_remove(rows, row);
	} else if (collection->tally.vectors && !collection->is_new) {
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
	struct cache *cache = collection->cache;
	double started = time_elapsed();
	reader_go_direct(reader);

	SQL(sql, reader->db, SELECT_CACHED "WHERE collection = ? AND ino > ? ORDER BY ino",
	    INT(collection->ino), INT(cache->loaded_ino));
	struct lot lot = {.cache = cache, .table = reader->vectors};
	int rc;

	for (size_t done = 1; (rc = sql_step(&sql, err)) > 0; done++) {
		if ((rc = add_record(cache, &sql, &lot, err)) < 0)
			return rc;
		cache->loaded_ino = (uint64_t)sql_int(&sql, 0);
		if (slice_is_over(done, started))
			return restore_lot(&lot, reader->db, err);
	}
	if (rc == 0 && (rc = restore_lot(&lot, reader->db, err)) == 0)
		end_loading(collection, cache);
	return rc;
}

static int load_facets(struct cache *cache, struct db *db, struct error *err)
{
	double started = time_elapsed();
	int rc = cache->facets ? 0 : facets_create(&cache->facets, err);

	while (rc == 0 && cache->faceted_rows < cache->rows.count) {
		uint32_t row = cache->faceted_rows++;

		if (row_is_filled(&cache->rows, row))
			rc = add_facets(cache, db, row, err);
		if (slice_is_over(row + 1, started))
			return rc;
	}
	cache->faceted_rows = NO_ROW;
	return rc;
}

bool cache_is_full(const struct cache *cache, bool with_facets)
{
	return cache && cache->loaded_ino == ALL_LOADED &&
	       (!with_facets || cache->faceted_rows == NO_ROW);
}

/* Returns 1 once there is nothing left to load. */
static int load_slice(struct collection *collection, bool with_facets, struct error *err)
{
	struct reader reader = {0};
	int rc = 0;

	pthread_rwlock_wrlock(&collection->lock);
	struct cache *cache = collection->cache;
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
		engine_lock(collection->store->engine);
		engine_unlock(collection->store->engine);
		rc = load_slice(collection, with_facets, err);
		pthread_mutex_unlock(&collection->loading);
	} while (rc == 0);
	if (rc < 0)
		return rc;
	indexer_wake(collection);
	residency_admit(collection);
	return 0;
}
