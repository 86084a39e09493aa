/* Choosing and changing a node's links. Whatever changes them needs the edit lock. */
#pragma once

#include "index/hnsw/workspace.h"

struct neighbor_list {
	size_t count;
	uint32_t nodes[MAX_LINKS + 1];
};

void neighbors_read(const struct graph *graph, uint32_t node, unsigned level,
		    struct neighbor_list *list);
void neighbors_write(struct graph *graph, uint32_t node, unsigned level,
		     const struct neighbor_list *list);
bool neighbors_contain(const struct neighbor_list *list, uint32_t node);
/* Keeps only the nodes that are linked. */
void neighbors_drop_tombstones(const struct graph *graph, struct neighbor_list *list);
/* Fills `ranked` with the list's nodes, nearest to `node` first. */
void neighbors_rank(const struct graph *graph, uint32_t node, const struct neighbor_list *list,
		    struct candidate *ranked);

/* Whether one of the list is nearer to the candidate than the list's own node is. */
bool neighbors_occlude(const struct graph *graph, const struct neighbor_list *list,
		       const struct candidate *candidate);
/* Adds to the list, up to `most` in all, each of `ranked` that it does not yet cover. */
void neighbors_select(const struct graph *graph, struct neighbor_list *list, size_t most,
		      const struct candidate *ranked, size_t count);

/* Links `from` to `to`. A full list is thinned, which keeps whatever `from` anchors. */
void neighbors_connect(struct graph *graph, uint32_t from, uint32_t to, unsigned level);
/* Finds the node an anchor, if it can among `ranked`, or makes it the root. */
void neighbors_assign_parent(struct graph *graph, uint32_t node, const struct candidate *ranked,
			     size_t count);
