/* The local back end, SQLite and HNSW in a folder, and what can be done to a folder that is not open. */
#pragma once

#include "store/store.h"

extern const struct backend local_backend;

/*
 * Migrates a store of an older format, as opening it for writing would, but tells `progress` how
 * many of its records are done. Returns 1 if it did, and 0 if there is no such store in `dir`.
 */
int store_migrate(const char *dir, void (*progress)(void *context, uint64_t done, uint64_t total),
		  void *context, struct error *err);

/*
 * Verifies a store that is not in use, calls `report` with a sentence for each fault, and returns
 * how many remain. With `repair` it mends those that it can.
 */
int store_check(const char *dir, bool repair, void (*report)(void *context, const char *sentence),
		void *context, struct error *err);
