#include "store/local/cache/cache.h"

#include <stdlib.h>

struct search_cache *cache_acquire(struct local_collection *collection)
{
	lock_acquire_read(&collection->lock);
	struct search_cache *cache = collection->cache;
	if (cache)
		cache->references++;
	lock_release_rwlock(&collection->lock);
	return cache;
}

void cache_release(struct search_cache *cache)
{
	if (!cache || --cache->references > 0)
		return;
	hnsw_destroy(cache->index);
	facets_destroy(cache->facets);
	inverted_index_destroy(cache->keywords);
	buffer_finish(&cache->deferred_rows);
	sorted_list_finish(&cache->id_order);
	sorted_list_finish(&cache->insertion_order);
	free(cache->sequences);
	value_index_finish(&cache->values);
	memo_finish(&cache->memo);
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
	       (cache->keywords ? inverted_index_memory(cache->keywords) : 0) +
	       (cache->facets ? facets_memory(cache->facets) : 0) +
	       sorted_list_memory(&cache->id_order) + sorted_list_memory(&cache->insertion_order) +
	       cache->sequence_capacity * sizeof(*cache->sequences) +
	       value_index_memory(&cache->values) + cache->memo.bytes;
}

bool cache_is_full(const struct search_cache *cache, unsigned parts)
{
	return cache && cache->loaded_ino == ALL_LOADED &&
	       (!(parts & CACHE_INDEX) || cache->is_indexed) &&
	       (!(parts & CACHE_KEYWORDS) ||
		(cache->keyword_rows == NO_ROW && cache->deferred_rows.size == 0)) &&
	       (!(parts & CACHE_FACETS) || cache->faceted_rows == NO_ROW) &&
	       (!(parts & CACHE_ID_ORDER) || cache->id_order_rows == NO_ROW) &&
	       (!(parts & CACHE_INSERTION_ORDER) || cache->insertion_order_rows == NO_ROW) &&
	       (!(parts & CACHE_VALUES) || cache->value_rows == NO_ROW);
}

bool cache_has_work(const struct search_cache *cache, size_t backlog)
{
	return cache->index &&
	       (hnsw_backlog(cache->index) > backlog || hnsw_needs_rebuild(cache->index));
}

void cache_drop(struct local_collection *collection)
{
	assert(lock_is_held_for_writing(&collection->lock));
	if (collection->cache)
		collection->cache->dropped = true;
	cache_release(collection->cache);
	collection->cache = NULL;
}

void cache_unload(struct local_collection *collection)
{
	lock_acquire_write(&collection->lock);
	cache_drop(collection);
	lock_release_rwlock(&collection->lock);
}

struct hnsw_config cache_config(const struct settings *settings)
{
	size_t bits = settings->code_bits < CODE_BITS_DEFAULT ? settings->code_bits : 0;

	return (struct hnsw_config){settings->space, settings->dimension, settings->max_neighbors,
				    settings->ef_construction, (unsigned)bits};
}

bool cache_config_equal(struct hnsw_config a, struct hnsw_config b)
{
	return a.space == b.space && a.dimension == b.dimension &&
	       a.max_neighbors == b.max_neighbors && a.ef_construction == b.ef_construction &&
	       a.code_bits == b.code_bits;
}
