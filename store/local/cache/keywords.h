/*
 * The keyword index of a cache, whose owners are the cache's rows. It is built in the order of the
 * rows, and commits update those that the building has passed. A commit defers a very long
 * document, and the index is then not full until a query has loaded that.
 */
#pragma once

#include "store/local/cache/cache.h"

/*
 * Indexes some more rows, if the collection has a cache with all its rows. The caller holds the
 * lock for loading. The text is analysed with no other lock and no reader, so writers and erasure
 * go on.
 */
int keywords_load_slice(struct local_collection *collection, struct error *err);

/* The rest need the collection's lock for writing. */

/* Indexes a row's document afresh, or forgets it if the row is free. */
int keywords_update_row(struct search_cache *cache, struct db *db, uint32_t row, struct error *err);
/* Drops the keyword index, and keeps the rest of the cache, which may be NULL. */
void keywords_drop(struct search_cache *cache);
