/*
 * What a cache keeps for listing and browsing: its rows in two orders, and their values. Each part
 * is built once something asks for it, in the order of the rows, and commits update those that the
 * building has passed. All of these need the collection's lock for writing. After a failure, drop
 * the cache.
 */
#pragma once

#include "store/local/cache/cache.h"

#define CACHE_ORDERS (CACHE_ID_ORDER | CACHE_INSERTION_ORDER | CACHE_VALUES)

/* Takes one more row into the first of `parts` that is not whole. */
int orders_load_row(struct search_cache *cache, struct db *db, unsigned parts, struct error *err);

/* For a row that was just filled, or one that is about to be freed. */
int orders_add_row(struct search_cache *cache, struct db *db, uint32_t row, struct error *err);
void orders_remove_row(struct search_cache *cache, uint32_t row);
/* For a row that keeps its record, whose metadata may have changed. */
int orders_update_row(struct search_cache *cache, struct db *db, uint32_t row, struct error *err);
