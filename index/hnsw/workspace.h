/*
 * The scratch memory that one thread needs to search the graph. Idle workspaces are kept for reuse.
 */
#pragma once

#include "index/hnsw/graph.h"

struct scored_node {
	double estimate;
	uint32_t node;
};

struct workspace {
	struct workspace *next;
	struct graph *graph;
	size_t memory;

	uint64_t *visited; /* a bit for each node */
	size_t visited_words;
	uint32_t *visit_log; /* the visited nodes, if they are few, for clearing their bits */
	size_t visit_count;

	double *key_memory; /* the beam's keys, with padding at each end */
	size_t capacity, allocated;

	/* What the last beam search found, nearest first by fine estimates. */
	struct scored_node *found;
	size_t found_count;
	/* Any after these are too far to be hits, and have coarse estimates. */
	size_t refined_count;
	bool has_late_hits; /* coarse estimates put some hits so far back that others may be lost */
};

/* A workspace whose beam holds `capacity` candidates, or NULL if memory ran out. */
struct workspace *workspace_acquire(struct graph *graph, size_t capacity);
/* For CLEANUP. */
void workspace_release(struct workspace **workspace);
/* Frees the graph's idle workspaces. */
void workspaces_destroy(struct graph *graph);

void workspace_clear_visited(struct workspace *workspace);

/*
 * Marks the node as visited, and returns whether it was not yet. If so, the caller must pass it to
 * workspace_log_visits.
 */
static inline bool visited_test_and_set(uint64_t *visited, uint32_t node)
{
	uint64_t word = visited[node / 64], bit = UINT64_C(1) << node % 64;

	visited[node / 64] = word | bit;
	return !(word & bit);
}

/* The same for each of the node's links. It lists those that were not visited, and counts them. */
static inline size_t graph_list_unvisited(const struct graph *graph, uint32_t node, unsigned level,
					  uint64_t *visited, uint32_t *unvisited)
{
	const link_t *links = graph_node_links(graph, node, level);
	size_t width = graph_max_links(graph, level), count = 0;

	for (size_t i = 0; i < width; i++) {
		uint32_t next = link_read(&links[i]);

		if (!next)
			break;
		/* Without a branch, which would be mispredicted half the time. */
		unvisited[count] = next;
		count += visited_test_and_set(visited, next);
	}
	return count;
}

/* Past this many nodes, clearing the whole bitmap is quicker than clearing their bits. */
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

/* Marks and logs one node, and returns whether this is its first visit. */
static inline bool workspace_visit(struct workspace *workspace, uint32_t node)
{
	bool first = visited_test_and_set(workspace->visited, node);

	workspace_log_visits(workspace, &node, first);
	return first;
}

/* Fills `ranked` with the nodes in the order of their estimates. Equal ones keep their order. */
void scored_nodes_sort(const uint32_t *nodes, const double *estimates, size_t count,
		       struct scored_node *ranked);

/* Inserts a candidate among `count` that are sorted by estimate, keeping them so. */
static inline void scored_nodes_insert(struct scored_node *ranked, size_t count,
				       struct scored_node added)
{
	for (; count > 0 && ranked[count - 1].estimate > added.estimate; count--)
		ranked[count] = ranked[count - 1];
	ranked[count] = added;
}
