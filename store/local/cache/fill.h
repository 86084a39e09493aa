/* Taking records from the tables into a cache. Hold the collection's lock for writing. */
#pragma once

#include "store/local/cache/cache.h"

/* Only what a cache keeps: the other columns would take a tenth of a load's time. */
#define SELECT_CACHED "SELECT " STORED_HEADER_COLUMNS ", ino FROM records "
#define CACHED_INO STORED_HEADER_COUNT
#define LOT_ROWS 2048

/* Rows of one vector each that the index file knew, waiting to be restored together. */
struct lot {
	struct cache *cache;
	const struct direct *table;
	size_t count;
	uint32_t rows[LOT_ROWS];
};

/* Takes the current row of a SELECT_CACHED. Its vector may wait in the lot, if there is one. */
int intake_record(struct cache *cache, const struct sql *sql, struct lot *lot, struct error *err);
int intake_finish_lot(struct lot *lot, struct db *db, struct error *err);
int intake_facets(struct cache *cache, struct db *db, uint32_t row, struct error *err);
