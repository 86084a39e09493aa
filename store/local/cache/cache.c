#include "store/local/cache/cache.h"

#include "store/local/cache/fill.h"

#include <stdlib.h>

struct search_cache *cache_acquire(struct collection *collection)
{
	pthread_rwlock_rdlock(&collection->lock);
	struct search_cache *cache = collection->cache;
	if (cache)
		cache->references++;
	pthread_rwlock_unlock(&collection->lock);
	return cache;
}

void cache_release(struct search_cache *cache)
{
	if (!cache || --cache->references > 0)
		return;
	hnsw_destroy(cache->index);
	facets_destroy(cache->facets);
	rows_finish(&cache->rows);
	free(cache);
}

void cache_release_pointer(struct search_cache **cache)
{
	cache_release(*cache);
}

size_t cache_memory(const struct search_cache *cache)
{
	if (!cache)
		return 0;
	return sizeof(*cache) + rows_memory(&cache->rows) +
	       (cache->index ? hnsw_memory(cache->index) : 0) +
	       (cache->facets ? facets_memory(cache->facets) : 0);
}

bool cache_is_full(const struct search_cache *cache, bool with_facets)
{
	return cache && cache->loaded_ino == ALL_LOADED &&
	       (!with_facets || cache->faceted_rows == NO_ROW);
}

bool cache_has_work(const struct search_cache *cache, size_t backlog)
{
	return cache->index &&
	       (hnsw_backlog(cache->index) > backlog || hnsw_needs_rebuild(cache->index));
}

void cache_drop(struct collection *collection)
{
	if (collection->cache)
		collection->cache->dropped = true;
	cache_release(collection->cache);
	collection->cache = NULL;
}

static int follow(struct search_cache *cache, const struct record_change *change, struct db *db,
		  struct error *err)
{
	/* A later edit of the same commit may have replaced this version, and will add its own. */
	SQL(sql, db, SELECT_CACHED "WHERE key = ? AND version = ?", INT(change->key),
	    INT(change->version));
	int adds = change->version && change->ino <= cache->loaded_ino ? sql_step(&sql, err) : 0;
	uint32_t row =
		change->old_version ? rows_lookup(&cache->rows, change->old_version) : NO_ROW;
	int rc = 0;

	if (adds < 0)
		return adds;
	if (row == NO_ROW || !row_is_filled(&cache->rows, row))
		return adds ? cache_fill_record(cache, &sql, NULL, err) : 0;
	if (change->version == change->old_version) {
		cache->rows.items[row].key = change->key;
		return 0;
	}
	if (cache_is_faceted(cache, row) &&
	    (rc = facets_remove(cache->facets, row, buffer_span(&change->old_metadata), err)) < 0)
		return rc;
	if (adds && change->same_vectors && cache->rows.items[row].key == change->key) {
		rows_relabel(&cache->rows, row, change->version);
		return cache_is_faceted(cache, row) ? cache_fill_facets(cache, db, row, err) : 0;
	}
	if (cache->index)
		hnsw_remove(cache->index, row);
	rows_remove(&cache->rows, row);
	return adds ? cache_fill_record(cache, &sql, NULL, err) : 0;
}

void cache_follow(const struct record_change *change, struct db *db)
{
	struct collection *collection = change->collection;
	struct error err;

	if (!collection->cache)
		return;
	/* An equal record that takes another inode number may cross the point of loading. */
	if (change->was_damaged ||
	    (change->renumbered && collection->cache->loaded_ino != ALL_LOADED) ||
	    ((change->version || change->old_version) &&
	     follow(collection->cache, change, db, &err) < 0))
		cache_drop(collection);
}

struct hnsw_config cache_config(const struct settings *settings)
{
	return (struct hnsw_config){settings->space, settings->dimension, settings->max_neighbors,
				    settings->ef_construction};
}

bool cache_config_equal(struct hnsw_config a, struct hnsw_config b)
{
	return a.space == b.space && a.dimension == b.dimension &&
	       a.max_neighbors == b.max_neighbors && a.ef_construction == b.ef_construction;
}
