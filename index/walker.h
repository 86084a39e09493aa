/* The scratch memory that a thread needs to walk the graph. Idle walkers are kept for reuse. */
#pragma once

#include "index/graph.h"

struct candidate {
	double estimate;
	uint32_t node;
};

struct walker {
	struct walker *next;
	struct graph *graph;
	size_t memory;

	uint8_t *marks; /* a node was seen if its mark is the epoch */
	size_t mark_count;
	uint8_t epoch;

	double *key_memory; /* the pool, with a block of keys to spare at each end */
	size_t capacity, allocated;

	/* What the last walk found, nearest first by fine estimates. */
	struct candidate *found;
	size_t found_count;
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

/* Adds one to `count` candidates that are in order. */
static inline void candidates_insert(struct candidate *ranked, size_t count, struct candidate fresh)
{
	for (; count > 0 && ranked[count - 1].estimate > fresh.estimate; count--)
		ranked[count] = ranked[count - 1];
	ranked[count] = fresh;
}
