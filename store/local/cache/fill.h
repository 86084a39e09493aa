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
int cache_fill_flush(struct restore_batch *batch, struct db *db, struct error *err);
int cache_fill_facets(struct search_cache *cache, struct db *db, uint32_t row, struct error *err);
