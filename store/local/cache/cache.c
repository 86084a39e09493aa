#include "store/local/cache/cache.h"

#include "store/local/cache/fill.h"

#include <stdlib.h>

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

bool cache_is_full(const struct cache *cache, bool with_facets)
{
	return cache && cache->loaded_ino == ALL_LOADED &&
	       (!with_facets || cache->faceted_rows == NO_ROW);
}

bool cache_has_work(const struct cache *cache, size_t backlog)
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
		return adds ? intake_record(cache, &sql, NULL, err) : 0;
	if (edit->version == edit->old_version) {
		cache->rows.items[row].key = edit->key;
		return 0;
	}
	if (cache_is_faceted(cache, row) &&
	    (rc = facets_remove(cache->facets, row, buffer_span(&edit->old_metadata), err)) < 0)
		return rc;
	if (adds && edit->same_vectors && cache->rows.items[row].key == edit->key) {
		rows_relabel(&cache->rows, row, edit->version);
		return cache_is_faceted(cache, row) ? intake_facets(cache, db, row, err) : 0;
	}
	if (cache->index)
		hnsw_remove(cache->index, row);
	rows_remove(&cache->rows, row);
	return adds ? intake_record(cache, &sql, NULL, err) : 0;
}

void cache_follow(const struct edit *edit, struct db *db)
{
	struct collection *collection = edit->collection;
	struct error err;

	if (!collection->cache)
		return;
	/* An equal record that takes another inode number may cross the point of loading. */
	if (edit->was_damaged ||
	    (edit->renumbered && collection->cache->loaded_ino != ALL_LOADED) ||
	    ((edit->version || edit->old_version) && follow(collection->cache, edit, db, &err) < 0))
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
