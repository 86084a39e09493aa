/* Grouping the hits of a query by a metadata key. */
#pragma once

#include "store/backend.h"

/*
 * Fills an empty list with the hits of the query's groups, group by group, with no content. The
 * query is as a back end takes it. `content_bytes` is as in struct retrieval. Returns 1 if all went
 * as of one moment, and 0 if it had to pass over records that changed meanwhile.
 */
int groups_retrieve(struct collection *collection, const struct query *query, size_t content_bytes,
		    struct hit_list *list, const struct cancel *cancel, struct error *err);
