/* The best-first walk over one level, and the scratch memory that a thread needs for it. */
#pragma once

#include "index/graph.h"

struct candidate {
	double estimate;
	uint32_t node;
	bool expanded;
	bool rejected; /* by the filter: walked through, but not counted */
};

struct walker {
	struct walker *next;
	struct graph *graph;
	size_t memory;

	uint8_t *marks; /* a node was seen if its mark is the epoch */
	size_t mark_count;
	uint8_t epoch;

	const void *probe;		 /* the row that the walk is looking for */
	const struct hnsw_query *filter; /* or NULL */
	struct candidate *pool;		 /* nearest first */
	size_t count, capacity, allocated;
	size_t accepted, width; /* the pool ends at its `width`th accepted candidate */
	size_t unexpanded;	/* none comes before this place */
	bool overflowed;
};

/* A walker whose pool holds `capacity` candidates, or NULL if memory ran out. */
struct walker *walker_acquire(struct graph *graph, size_t capacity);
/* For CLEANUP. */
void walker_release(struct walker **walker);
/* Frees those that were released. */
void walkers_destroy(struct graph *graph);

/* Forgets which nodes were seen. */
void walker_forget(struct walker *walker);
/* Whether this is the first sight of the node. */
static inline bool walker_see(struct walker *walker, uint32_t node)
{
	bool first = walker->marks[node] != walker->epoch;

	walker->marks[node] = walker->epoch;
	return first;
}

/* The node that greedy steps from the top reach on the levels above `level`, or 0. */
uint32_t walk_descend(struct walker *walker, const void *probe, unsigned level);
/* Empties the pool. Without a filter, a capacity of width + 1 never overflows. */
void walk_begin(struct walker *walker, const void *probe, size_t width,
		const struct hnsw_query *filter);
/* Offers a node to the pool, if it is linked and was not yet seen. It may be 0. */
void walk_seed(struct walker *walker, uint32_t node);
/* Expands the nearest candidates until none is left. False if the steps or the pool ran out. */
bool walk_level(struct walker *walker, unsigned level, size_t most_steps);
/* Whether the pool's far end cannot be told from its near end, so that its order means little. */
bool walk_is_blurred(const struct walker *walker);

static inline bool query_allows(const struct hnsw_query *query, uint32_t owner)
{
	if (owner == query->excluded)
		return false;
	return !query->allowed ||
	       (owner / 64 < query->allowed_words && bit_test(query->allowed, owner));
}
