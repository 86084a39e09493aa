/* stats.json, for a collection and for the store. */
#include "store/local/cache/cache.h"
#include "store/local/cache/index_file.h"
#include "store/special.h"

static void add_count(struct buffer *out, const char *name, uint64_t count)
{
	buffer_printf(out, "\"%s\":%llu,", name, (unsigned long long)count);
}

static uint64_t log_entries(const struct collection_counts *counts)
{
	return counts->log_last + 1 - counts->log_first;
}

static void add_index_state(const struct collection *collection, struct buffer *out)
{
	const struct search_cache *cache = collection->cache;
	bool full = cache_is_full(cache, false);
	uint64_t backlog = full && cache->index ? hnsw_backlog(cache->index) : 0;
	const char *state = backlog ? "building" : "ready";

	/* A write to an index that is not in memory has it loaded. */
	if (!full && (cache || collection->queued)) {
		state = "loading";
		backlog = collection->counts.vectors;
	} else if (!full) {
		state = "unloaded";
	}
	add_count(out, "index_bytes", cache_memory(cache));
	buffer_printf(out, "\"index_state\":\"%s\",", state);
	add_count(out, "index_backlog", backlog);
}

static int render_collection(struct collection *collection, struct buffer *out, struct error *err)
{
	const struct collection_counts *counts = &collection->counts;
	int rc = collection_check_present(collection, err);

	if (rc < 0)
		return rc;
	pthread_rwlock_rdlock(&collection->lock);
	buffer_printf(out, "\"uuid\":\"%s\",", collection->uuid);
	add_count(out, "records", counts->records);
	if (collection->settings.dimension)
		add_count(out, "dimension", collection->settings.dimension);
	else
		buffer_add_text(out, "\"dimension\":null,");
	add_count(out, "vectors", counts->vectors);
	add_count(out, "export_bytes", counts->bytes);
	add_count(out, "wal_entries", log_entries(counts));
	add_count(out, "wal_first", counts->log_first);
	add_count(out, "wal_last", counts->log_last);
	add_index_state(collection, out);
	pthread_rwlock_unlock(&collection->lock);
	add_count(out, "index_file_bytes", index_file_size(collection));
	add_count(out, "index_rebuilds", collection->rebuilds);
	add_count(out, "passages_embedded", collection->passages_embedded);
	return 0;
}

static bool count_item(void *context, const struct item *item)
{
	++*(uint64_t *)context;
	return true;
}

static int add_directory_counts(struct store *store, struct buffer *out, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	int rc = reader_begin(&reader, store->engine, err);

	if (rc < 0)
		return rc;

	SQL(sql, reader.db, "SELECT sum(kind = ?), sum(kind = ?), sum(kind = ?) FROM entries",
	    INT(KIND_TENANT), INT(KIND_DATABASE), INT(KIND_COLLECTION));
	if ((rc = sql_step(&sql, err)) < 0)
		return rc;
	add_count(out, "tenants", (uint64_t)sql_int(&sql, 0));
	add_count(out, "databases", (uint64_t)sql_int(&sql, 1));
	add_count(out, "collections", (uint64_t)sql_int(&sql, 2));
	return 0;
}

static int add_totals(struct store *store, struct buffer *out, struct error *err)
{
	CLEANUP(collection_set_finish) struct collection_set set = {0};
	uint64_t records = 0;
	uint64_t entries = 0;
	uint64_t memory = 0;
	uint64_t loaded = 0;
	uint64_t files = 0;
	int64_t total;
	int64_t unused;
	int rc = collection_set_add(&set, store, NULL, err);

	if (rc < 0 || (rc = engine_space(store->engine, &total, &unused, err)) < 0)
		return rc;
	for (size_t i = 0; i < set.count; i++) {
		struct collection *collection = set.items[i];

		pthread_rwlock_rdlock(&collection->lock);
		records += collection->counts.records;
		entries += log_entries(&collection->counts);
		memory += cache_memory(collection->cache);
		loaded += collection->cache != NULL;
		pthread_rwlock_unlock(&collection->lock);
		files += index_file_size(collection);
	}
	add_count(out, "records", records);
	add_count(out, "wal_entries", entries);
	add_count(out, "index_bytes", memory);
	add_count(out, "indexes_loaded", loaded);
	add_count(out, "store_bytes", (uint64_t)total + files);
	add_count(out, "free_bytes", (uint64_t)unused);
	return 0;
}

static int render_store(struct store *store, struct buffer *out, struct error *err)
{
	uint64_t snapshots = 0;

	add_count(out, "format", (uint64_t)engine_format(store->engine));

	int rc = add_directory_counts(store, out, err);
	if (rc < 0 || (rc = snapshot_list(store, 0, count_item, &snapshots, err)) < 0)
		return rc;
	add_count(out, "snapshots", snapshots);
	return add_totals(store, out, err);
}

int stats_render(struct store *store, struct collection *collection, struct buffer *out,
		 struct error *err)
{
	buffer_add_text(out, "{");

	int rc = collection ? render_collection(collection, out, err)
			    : render_store(store, out, err);
	buffer_printf(out, "\"simd\":\"%s\"}\n", simd_name());
	return rc < 0 ? rc : buffer_check(out, err);
}
