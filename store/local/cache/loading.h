/* Filling a cache, a slice at a time. */
#pragma once

#include "store/local/cache/cache.h"

/*
 * Fills the rows, and `parts`, a set of enum cache_part. The caller holds no lock, so the cache may
 * be dropped again at any time after.
 */
int cache_load(struct local_collection *collection, unsigned parts, const struct cancel *cancel,
	       struct error *err);
