/* stats.json, for a collection and for the store. */
#include "store/activity.h"
#include "store/records.h"
#include "store/special.h"

#include <math.h>

static void add_count(struct buffer *out, const char *name, uint64_t count)
{
	buffer_printf(out, "\"%s\":%llu,", name, (unsigned long long)count);
}

/* The bound of the bucket that holds this quantile, or the longest time if that is less. */
static double latency_quantile(const struct activity_counts *counts, uint64_t calls,
			       double quantile)
{
	double longest = (double)counts->longest_nanoseconds / NANOSECONDS_PER_SECOND;
	uint64_t seen = 0;

	for (size_t i = 0; i < LATENCY_BOUNDS; i++) {
		seen += counts->calls_by_latency[i];
		if ((double)seen >= quantile * (double)calls)
			return fmin(latency_bounds[i], longest);
	}
	return longest;
}

static void add_latencies(struct buffer *out, const char *name,
			  const struct activity_counts *counts)
{
	uint64_t calls = 0;

	for (size_t i = 0; i <= LATENCY_BOUNDS; i++)
		calls += counts->calls_by_latency[i];
	buffer_printf(out, "\"%s\":{", name);
	add_count(out, "count", calls);
	buffer_printf(out, "\"sum\":%.6f,\"p50\":%.6f,\"p99\":%.6f,\"max\":%.6f},",
		      (double)counts->nanoseconds / NANOSECONDS_PER_SECOND,
		      latency_quantile(counts, calls, 0.5), latency_quantile(counts, calls, 0.99),
		      (double)counts->longest_nanoseconds / NANOSECONDS_PER_SECOND);
}

static void add_activity(struct buffer *out, const struct activity *activity)
{
	add_count(out, "queries", activity->of[ACTIVITY_QUERY].items);
	add_count(out, "query_errors", activity->of[ACTIVITY_QUERY].failed_calls);
	add_latencies(out, "query_seconds", &activity->of[ACTIVITY_QUERY]);
	add_count(out, "writes", activity->of[ACTIVITY_WRITE].items);
	add_count(out, "write_errors", activity->of[ACTIVITY_WRITE].failed_calls);
	add_latencies(out, "write_seconds", &activity->of[ACTIVITY_WRITE]);
	add_count(out, "errors", activity->errors);
}

static void add_capabilities(struct buffer *out, const struct store *store)
{
	static const struct {
		enum store_capability capability;
		const char *name;
	} names[] = {
		{STORE_KEEPS_ATTRS, "attributes"},
		{STORE_KEEPS_BITS, "exact_values"},
		{STORE_HAS_PASSAGES, "passages"},
		{STORE_HAS_KEYWORDS, "keywords"},
		{STORE_SCANS_BY_ID, "id_order"},
		{STORE_MOVES_DIRECTORIES, "directory_moves"},
		{STORE_HAS_ATOMIC_BATCHES, "atomic_batches"},
		{STORE_HAS_LOG, "log"},
		{STORE_HAS_SNAPSHOTS, "snapshots"},
		{STORE_ERASES, "erasure"},
		{STORE_TELLS_CHANGES, "notifications"},
		{STORE_IS_REMOTE, "remote"},
	};
	const char *separator = "";

	buffer_add_text(out, "\"capabilities\":[");
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (!store_can(store, names[i].capability))
			continue;
		buffer_printf(out, "%s\"%s\"", separator, names[i].name);
		separator = ",";
	}
	buffer_add_text(out, "],");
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
	if (info->records && !info->bytes)
		buffer_add_text(out, "\"export_bytes\":null,");
	else
		add_count(out, "export_bytes", info->bytes);
	add_count(out, "wal_entries", info->log_last + 1 - info->log_first);
	add_count(out, "wal_first", info->log_first);
	add_count(out, "wal_last", info->log_last);
	add_count(out, "index_bytes", stats.index_bytes);
	buffer_printf(out, "\"index_state\":\"%s\",", stats.index_state);
	add_count(out, "index_backlog", stats.index_backlog);
	if (stats.index_code_bits)
		add_count(out, "index_code_bits", stats.index_code_bits);
	else
		buffer_add_text(out, "\"index_code_bits\":null,");
	add_count(out, "index_file_bytes", stats.index_file_bytes);
	add_count(out, "index_rebuilds", stats.index_rebuilds);
	add_count(out, "passages_embedded", stats.passages_embedded);
	if (stats.store_bytes == STORE_BYTES_UNKNOWN)
		buffer_add_text(out, "\"store_bytes\":null,");
	else
		add_count(out, "store_bytes", stats.store_bytes);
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
	add_activity(out, activity_of(store, collection));
	add_capabilities(out, store);
	buffer_printf(out, "\"simd\":\"%s\"}\n", simd_name());
	return rc < 0 ? rc : buffer_check(out, err);
}
