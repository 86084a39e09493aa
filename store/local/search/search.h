/* Retrieving the hits of one query from a collection's cache. */
#pragma once

#include "store/local/cache/view.h"

struct search_task {
	const struct query *query;
	size_t number;	   /* of the query in its retrieval */
	uint64_t location; /* of its vector in the graph, from hnsw_locate; or 0 */
};

/*
 * Fills an empty list, with content for its first hits; see struct retrieval. `view` is {0} or as
 * an earlier query left it, and the caller finishes it.
 */
int search_retrieve(struct view *view, struct local_collection *collection,
		    const struct retrieval *retrieval, const struct search_task *task,
		    struct hit_list *list, struct error *err);

/* Tries a query's filter on the records, so that the cache has the result for all who share it. */
int search_try_filter(struct local_collection *collection, const struct query *query,
		      const struct cancel *cancel, struct error *err);

/* Sets the location of each task that has a vector. */
int search_locate(struct local_collection *collection, struct search_task *tasks, size_t count,
		  const struct cancel *cancel, struct error *err);
