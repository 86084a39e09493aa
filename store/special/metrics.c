/* The root's .live/metrics, in Prometheus' text format. It holds nothing that a user wrote. */
#include "store/activity.h"
#include "store/records.h"
#include "store/special.h"

#include <inttypes.h>

static void add_heading(struct buffer *out, const char *name, const char *type, const char *help)
{
	buffer_printf(out, "# HELP vecfs_%s %s\n# TYPE vecfs_%s %s\n", name, help, name, type);
}

static void add_metric(struct buffer *out, const char *name, const char *type, uint64_t value,
		       const char *help)
{
	add_heading(out, name, type, help);
	buffer_printf(out, "vecfs_%s %" PRIu64 "\n", name, value);
}

static void add_histogram(struct buffer *out, const char *name,
			  const struct activity_counts *counts, const char *help)
{
	uint64_t calls = 0;

	add_heading(out, name, "histogram", help);
	for (size_t i = 0; i < LATENCY_BOUNDS; i++) {
		calls += counts->calls_by_latency[i];
		buffer_printf(out, "vecfs_%s_bucket{le=\"%g\"} %" PRIu64 "\n", name,
			      latency_bounds[i], calls);
	}
	calls += counts->calls_by_latency[LATENCY_BOUNDS];
	buffer_printf(out, "vecfs_%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, calls);
	buffer_printf(out, "vecfs_%s_sum %.6f\n", name,
		      (double)counts->nanoseconds / NANOSECONDS_PER_SECOND);
	buffer_printf(out, "vecfs_%s_count %" PRIu64 "\n", name, calls);
}

int metrics_render(struct store *store, struct buffer *out, struct error *err)
{
	const struct activity *activity = activity_of(store, NULL);
	const struct activity_counts *queries = &activity->of[ACTIVITY_QUERY];
	const struct activity_counts *writes = &activity->of[ACTIVITY_WRITE];
	struct store_stats stats;
	int rc = store_get_stats(store, &stats, err);

	if (rc < 0)
		return rc;
	add_metric(out, "tenants", "gauge", stats.tenants, "Tenants in the store.");
	add_metric(out, "databases", "gauge", stats.databases, "Databases in the store.");
	add_metric(out, "collections", "gauge", stats.collections, "Collections in the store.");
	add_metric(out, "snapshots", "gauge", stats.snapshots, "Snapshots of the store.");
	add_metric(out, "records", "gauge", stats.records, "Records in all collections.");
	add_metric(out, "wal_entries", "gauge", stats.log_entries, "Entries in all logs.");
	add_metric(out, "indexes_loaded", "gauge", stats.indexes_loaded, "Indexes in memory.");
	add_metric(out, "index_bytes", "gauge", stats.index_bytes, "Memory that indexes take.");
	add_metric(out, "store_bytes", "gauge", stats.store_bytes,
		   "Size of the store on disk, without snapshots.");
	add_metric(out, "free_bytes", "gauge", stats.free_bytes,
		   "Space in the store that awaits reuse.");

	add_metric(out, "queries_total", "counter", queries->items,
		   "Searches and listings that were answered.");
	add_metric(out, "query_errors_total", "counter", queries->failed_calls,
		   "Batches of queries that the store could not answer.");
	add_histogram(out, "query_duration_seconds", queries, "Time to answer a batch of queries.");
	add_metric(out, "writes_total", "counter", writes->items,
		   "Records that were written, moved or deleted.");
	add_metric(out, "write_errors_total", "counter", writes->failed_calls,
		   "Writes of records that could not be embedded or committed.");
	add_histogram(out, "write_duration_seconds", writes, "Time to commit a batch of records.");
	add_metric(out, "errors_total", "counter", activity->errors,
		   "Failures of any kind that were reported, malformed requests included.");
	return buffer_check(out, err);
}
