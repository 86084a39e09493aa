/* Choosing and changing a node's links. Whatever changes them needs the edit lock. */
#pragma once

#include "index/hnsw/workspace.h"

struct list {
	size_t count;
	uint32_t nodes[MAX_LINKS + 1];
};

void list_read(const struct graph *graph, uint32_t node, unsigned level, struct list *list);
void list_write(struct graph *graph, uint32_t node, unsigned level, const struct list *list);
bool list_has(const struct list *list, uint32_t node);
/* Keeps only the nodes that are linked. */
void list_drop_dead(const struct graph *graph, struct list *list);
/* Fills `ranked` with the list's nodes, nearest to `node` first. */
void list_rank(const struct graph *graph, uint32_t node, const struct list *list,
	       struct candidate *ranked);

/* Whether one of the list is nearer to the candidate than the list's own node is. */
bool list_covers(const struct graph *graph, const struct list *list,
		 const struct candidate *candidate);
/* Adds to the list, up to `most` in all, each of `ranked` that it does not yet cover. */
void list_choose(const struct graph *graph, struct list *list, size_t most,
		 const struct candidate *ranked, size_t count);

/* Links `from` to `to`. A full list is thinned, which keeps whatever `from` anchors. */
void links_connect(struct graph *graph, uint32_t from, uint32_t to, unsigned level);
/* Finds the node an anchor, if it can among `ranked`, or makes it the root. */
void links_anchor(struct graph *graph, uint32_t node, const struct candidate *ranked, size_t count);
