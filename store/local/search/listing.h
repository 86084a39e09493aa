/* A page of the records in a scope, in the order of their ids, of insertion or of a key's values.
 */
#pragma once

#include "store/local/cache/view.h"

/* What a listing needs of the cache, beside what its scope needs. */
unsigned listing_cache_parts(const struct query *query);

/*
 * Sets *found, which the caller frees, to the rows from the query's offset on. The view may be
 * paused.
 */
int listing_find(struct view *view, const struct query *query, struct hnsw_hit **found,
		 size_t *count, const struct cancel *cancel, struct error *err);
