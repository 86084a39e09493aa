/* stats.json, for a collection and for the store. */
#include "store/records.h"
#include "store/special.h"

static void add_count(struct buffer *out, const char *name, uint64_t count)
{
	buffer_printf(out, "\"%s\":%llu,", name, (unsigned long long)count);
}

static int render_collection(struct collection *collection, struct buffer *out, struct error *err)
{
	struct collection_stats stats;
	const struct collection_info *info = &stats.info;
	int rc = collection_get_stats(collection, &stats, err);

	if (rc < 0)
		return rc;
	buffer_printf(out, "\"uuid\":\"%s\",", stats.uuid);
	add_count(out, "records", info->records);
	if (info->dimension)
		add_count(out, "dimension", info->dimension);
	else
		buffer_add_text(out, "\"dimension\":null,");
	add_count(out, "vectors", info->vectors);
	add_count(out, "export_bytes", info->bytes);
	add_count(out, "wal_entries", info->log_last + 1 - info->log_first);
	add_count(out, "wal_first", info->log_first);
	add_count(out, "wal_last", info->log_last);
	add_count(out, "index_bytes", stats.index_bytes);
	buffer_printf(out, "\"index_state\":\"%s\",", stats.index_state);
	add_count(out, "index_backlog", stats.index_backlog);
	add_count(out, "index_file_bytes", stats.index_file_bytes);
	add_count(out, "index_rebuilds", stats.index_rebuilds);
	add_count(out, "passages_embedded", stats.passages_embedded);
	return 0;
}

static int render_store(struct store *store, struct buffer *out, struct error *err)
{
	struct store_stats stats;
	int rc = store_get_stats(store, &stats, err);

	if (rc < 0)
		return rc;
	add_count(out, "format", stats.format);
	add_count(out, "tenants", stats.tenants);
	add_count(out, "databases", stats.databases);
	add_count(out, "collections", stats.collections);
	add_count(out, "snapshots", stats.snapshots);
	add_count(out, "records", stats.records);
	add_count(out, "wal_entries", stats.log_entries);
	add_count(out, "index_bytes", stats.index_bytes);
	add_count(out, "indexes_loaded", stats.indexes_loaded);
	add_count(out, "store_bytes", stats.store_bytes);
	add_count(out, "free_bytes", stats.free_bytes);
	return 0;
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
