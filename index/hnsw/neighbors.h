/* Selecting, pruning and changing a node's links. What changes the graph needs link_lock. */
#pragma once

#include "index/hnsw/workspace.h"

/* A copy of one list of links, with room for those that make it overflow. */
struct neighbor_list {
	size_t count;
	uint32_t nodes[2 * MAX_LINKS];
};

void neighbors_read(const struct graph *graph, uint32_t node, unsigned level,
		    struct neighbor_list *list);
void neighbors_write(struct graph *graph, uint32_t node, unsigned level,
		     const struct neighbor_list *list);
bool neighbors_contain(const struct neighbor_list *list, uint32_t node);
void neighbors_drop_tombstones(const struct graph *graph, struct neighbor_list *list);
/* Fills `ranked` with the list's nodes, nearest to `node` first. */
void neighbors_rank(const struct graph *graph, uint32_t node, const struct neighbor_list *list,
		    struct scored_node *ranked);

/*
 * Whether the list occludes the candidate: one of its nodes is nearer to the candidate than the
 * list's owner is, so a search gets there without a direct link. The candidate's estimate is its
 * distance from that owner.
 */
bool neighbors_occlude(const struct graph *graph, const struct neighbor_list *list,
		       const struct scored_node *candidate);
/*
 * HNSW's heuristic for selecting neighbors: goes through `ranked` in order, and adds each one that
 * the list does not occlude, until the list has `most`. With a discount below 1, a candidate is
 * occluded only by a node within that fraction of its estimate.
 */
void neighbors_select(const struct graph *graph, struct neighbor_list *list, size_t most,
		      const struct scored_node *ranked, size_t count, double discount);

/* Links `from` to `to`. A list that overflows is pruned, but keeps the children of `from`. */
void neighbors_connect(struct graph *graph, uint32_t from, uint32_t to, unsigned level);
/* The same if there is room, or the link is there. Otherwise it returns false. */
bool neighbors_append(struct graph *graph, uint32_t from, uint32_t to, unsigned level);
/*
 * Links `from` to each of up to a list's worth of nodes. It takes link_lock itself, and prunes
 * without it.
 */
void neighbors_connect_unlocked(struct graph *graph, uint32_t from, const uint32_t *to,
				size_t count, unsigned level);
/* Gives the node a parent, from among `ranked` if it can, or makes it the root. */
void neighbors_assign_parent(struct graph *graph, uint32_t node, const struct scored_node *ranked,
			     size_t count);
