/* The scratch memory that a thread needs to walk the graph. Idle walkers are kept for reuse. */
#pragma once

#include "index/hnsw/graph.h"

struct candidate {
	double estimate;
	uint32_t node;
};

struct walker {
	struct walker *next;
	struct graph *graph;
	size_t memory;

	uint64_t *marks; /* a bit for each node that was seen */
	size_t mark_words;
	uint32_t *trail; /* those nodes, while there is room */
	size_t trail_count;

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

/* Marks the node, and tells whether this is the first sight of it. walker_note must follow. */
static inline bool marks_see(uint64_t *marks, uint32_t node)
{
	uint64_t word = marks[node / 64], bit = UINT64_C(1) << node % 64;

	marks[node / 64] = word | bit;
	return !(word & bit);
}

/* Past this many nodes, clearing all the marks is quicker than clearing theirs. */
static inline size_t trail_room(const struct walker *walker)
{
	return walker->mark_words / 8;
}

static inline void walker_note(struct walker *walker, const uint32_t *seen, size_t count)
{
	if (walker->trail_count + count <= trail_room(walker))
		memcpy(walker->trail + walker->trail_count, seen, count * sizeof(*seen));
	walker->trail_count += count;
}

/* Both, for one node. */
static inline bool walker_see(struct walker *walker, uint32_t node)
{
	bool first = marks_see(walker->marks, node);

	walker_note(walker, &node, first);
	return first;
}

/* Adds one to `count` candidates that are in order. */
static inline void candidates_insert(struct candidate *ranked, size_t count, struct candidate fresh)
{
	for (; count > 0 && ranked[count - 1].estimate > fresh.estimate; count--)
		ranked[count] = ranked[count - 1];
	ranked[count] = fresh;
}
