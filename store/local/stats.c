#include "store/local/stats.h"

#include "store/local/cache/index_file.h"
#include "store/local/sql/totals.h"

static void describe(const struct local_collection *collection, struct collection_info *out)
{
	const struct collection_counts *counts = &collection->counts;

	assert(lock_is_held(&collection->lock));
	out->dimension = collection->settings.dimension;
	memcpy(out->embedder, collection->settings.embedder, sizeof(out->embedder));
	out->client_function = collection->settings.client_function;
	out->space = collection->settings.space;
	out->language = settings_language(&collection->settings);
	out->records = counts->records;
	out->vectors = counts->vectors;
	out->bytes = counts->bytes;
	out->log_first = counts->log_first;
	out->log_last = counts->log_last;
}

int local_describe(struct collection *collection, struct collection_info *out, struct error *err)
{
	struct local_collection *local = local_collection_of(collection);

	lock_acquire_read(&local->lock);
	describe(local, out);
	lock_release_rwlock(&local->lock);
	return collection_check_present(local, err);
}

/* The counts are still of use when the database cannot be read, so this does not fail. */
static void estimate_size(struct local_collection *collection, struct collection_stats *stats)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	const struct collection_info *info = &stats->info;
	struct collection_totals totals = {info->records, info->vectors, .bytes = info->bytes};
	struct error ignored;
	uint64_t bytes;

	if (collection_read(collection, &reader, &ignored) == 0 &&
	    totals_estimate_space(reader.db, collection->base.ino, &totals, info->dimension, &bytes,
				  &ignored) == 0)
		stats->store_bytes = bytes + stats->index_file_bytes;
}

int local_collection_stats(struct collection *collection, struct collection_stats *out,
			   struct error *err)
{
	struct local_collection *local = local_collection_of(collection);

	lock_acquire_read(&local->lock);
	const struct search_cache *cache = local->cache;
	/* Again, so that the counts and the backlog are of one moment. */
	describe(local, &out->info);
	out->index_bytes = cache_memory(cache);
	if (cache_is_full(cache, CACHE_INDEX)) {
		out->index_backlog = cache->index ? hnsw_backlog(cache->index) : 0;
		out->index_code_bits = cache->index ? hnsw_code_bits(cache->index) : 0;
		out->index_state = out->index_backlog ? "building" : "ready";
	} else if ((cache && cache->is_indexed) || local->queued) {
		out->index_backlog = local->counts.vectors;
		out->index_state = "loading";
	} else {
		out->index_state = "unloaded";
	}
	lock_release_rwlock(&local->lock);
	out->index_file_bytes = index_file_size(local);
	out->index_rebuilds = local->rebuilds;
	estimate_size(local, out);
	return 0;
}

int local_store_stats(struct store *store, struct store_stats *out, struct error *err)
{
	CLEANUP(collection_set_finish) struct collection_set set = {0};
	struct local_store *local = local_store_of(store);
	struct reader reader = {0};
	int64_t total;
	int64_t unused;
	int rc = reader_begin(&reader, local->engine, err);

	if (rc == 0)
		rc = totals_of_directories(reader.db, &out->tenants, &out->databases,
					   &out->collections, err);
	reader_finish(&reader);
	if (rc == 0)
		rc = engine_space(local->engine, &total, &unused, err);
	if (rc == 0)
		rc = collection_set_add(&set, local, NULL, err);
	if (rc != 0)
		return rc;
	out->format = (uint64_t)engine_format(local->engine);
	out->store_bytes = (uint64_t)total;
	out->free_bytes = (uint64_t)unused;
	for (size_t i = 0; i < set.count; i++) {
		struct local_collection *collection = set.items[i];

		lock_acquire_read(&collection->lock);
		out->records += collection->counts.records;
		out->log_entries += collection->counts.log_last + 1 - collection->counts.log_first;
		out->index_bytes += cache_memory(collection->cache);
		out->indexes_loaded += collection->cache && collection->cache->is_indexed;
		lock_release_rwlock(&collection->lock);
		out->store_bytes += index_file_size(collection);
	}
	return 0;
}
