/* Taking records from the tables into a cache. Hold the collection's lock for writing. */
#pragma once

#include "store/local/cache/cache.h"
#include "store/local/sql/records.h"

#define RESTORE_BATCH_ROWS 2048

/* Rows of one vector each that the index file knew, waiting to be restored together. */
struct restore_batch {
	struct search_cache *cache;
	const struct mapped_vectors *table;
	size_t count;
	uint32_t rows[RESTORE_BATCH_ROWS];
};

/* Takes the current row of a query of headers. Its vector may wait in the batch, if there is one.
 */
int cache_fill_record(struct search_cache *cache, const struct sql *sql,
		      struct restore_batch *batch, struct error *err);
/* Takes a record that has just been stored. It uses `db` only if cache_fill_reads_tables. */
int cache_fill_new(struct search_cache *cache, struct db *db, int64_t key, uint64_t version,
		   const struct record *record, struct error *err);
bool cache_fill_reads_tables(const struct search_cache *cache);
int cache_fill_flush(struct restore_batch *batch, struct db *db, struct error *err);
int cache_fill_facets(struct search_cache *cache, struct db *db, uint32_t row, struct error *err);
