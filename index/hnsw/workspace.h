/* The scratch memory that a thread needs to walk the graph. Idle walkers are kept for reuse. */
#pragma once

#include "index/hnsw/graph.h"

struct candidate {
	double estimate;
	uint32_t node;
};

struct workspace {
	struct workspace *next;
	struct graph *graph;
	size_t memory;

	uint64_t *visited; /* a bit for each node that was seen */
	size_t visited_words;
	uint32_t *visit_log; /* those nodes, while there is room */
	size_t visit_count;

	double *key_memory; /* the pool, with a block of keys to spare at each end */
	size_t capacity, allocated;

	/* What the last walk found, nearest first by fine estimates. */
	struct candidate *found;
	size_t found_count;
};

/* A walker whose pool holds `capacity` candidates, or NULL if memory ran out. */
struct workspace *workspace_acquire(struct graph *graph, size_t capacity);
/* For CLEANUP. */
void workspace_release(struct workspace **workspace);
/* Frees those that were released. */
void workspaces_destroy(struct graph *graph);

/* Forgets which nodes were seen. */
void workspace_clear_visited(struct workspace *workspace);

/* Marks the node, and tells whether this is the first sight of it. workspace_log_visits must
 * follow. */
static inline bool visited_test_and_set(uint64_t *visited, uint32_t node)
{
	uint64_t word = visited[node / 64], bit = UINT64_C(1) << node % 64;

	visited[node / 64] = word | bit;
	return !(word & bit);
}

/* Past this many nodes, clearing all the marks is quicker than clearing theirs. */
static inline size_t workspace_visit_log_capacity(const struct workspace *workspace)
{
	return workspace->visited_words / 8;
}

static inline void workspace_log_visits(struct workspace *workspace, const uint32_t *seen,
					size_t count)
{
	if (workspace->visit_count + count <= workspace_visit_log_capacity(workspace))
		memcpy(workspace->visit_log + workspace->visit_count, seen, count * sizeof(*seen));
	workspace->visit_count += count;
}

/* Both, for one node. */
static inline bool workspace_visit(struct workspace *workspace, uint32_t node)
{
	bool first = visited_test_and_set(workspace->visited, node);

	workspace_log_visits(workspace, &node, first);
	return first;
}

/* Adds one to `count` candidates that are in order. */
static inline void candidates_insert(struct candidate *ranked, size_t count, struct candidate added)
{
	for (; count > 0 && ranked[count - 1].estimate > added.estimate; count--)
		ranked[count] = ranked[count - 1];
	ranked[count] = added;
}
