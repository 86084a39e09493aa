/* Filling a cache, a slice at a time. */
#pragma once

#include "store/local/cache/cache.h"

/*
 * Fills the rows, and `parts`, a set of enum cache_part. The caller holds no lock, so the cache may
 * be dropped again at any time after.
 */
int cache_load(struct local_collection *collection, unsigned parts, const struct cancel *cancel,
	       struct error *err);
/* The same, but it returns 1 if the time_elapsed() `deadline` passes first. 0 is no deadline. */
int cache_load_until(struct local_collection *collection, unsigned parts, double deadline,
		     const struct cancel *cancel, struct error *err);
