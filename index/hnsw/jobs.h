/*
 * The jobs of the backlog. Each of the *_next functions does one short job, and returns whether it
 * found one. The caller holds resize_lock for reading.
 */
#pragma once

#include "index/hnsw/beam_search.h"

/* The width of the beam search that finds a new node's neighbors. */
size_t insert_beam_width(const struct graph *graph);
/* Links the oldest waiting node. */
bool insert_next(struct workspace *workspace);

enum insert_way {
	INSERT_BY_SEARCH,
	/* For a node of a round, which may have links already, and links to it. */
	INSERT_IN_ROUND_BY_SEARCH,
	INSERT_IN_ROUND_WITH_FOUND, /* the workspace's `found` has its candidates */
};

/* Links the node that was taken from this position of the insert queue, unless it is cancelled. */
void insert_node(struct workspace *workspace, uint32_t node, size_t position, enum insert_way way);

/* Whether the graph's codes and space allow linking in bulk. */
bool bulk_suits(const struct graph *graph);
/* Whether enough nodes wait for a round. It takes more if more are coming. Needs state_lock. */
bool bulk_is_due(const struct graph *graph, bool more_is_coming);
/* Begins a round if one is due, and does a step of it. Returns 1 if it did, 0 if not, or an error.
 */
int bulk_next(struct workspace *workspace, bool more_is_coming, struct error *err);
/* Frees the round of a graph that no worker will come to again. */
void bulk_abandon(struct graph *graph);

/* Links the neighbors of a tombstone to other nodes in its place. */
bool repair_next(struct workspace *workspace);
/*
 * Removes the remaining links to repaired tombstones from a range of slots. After the last range,
 * it frees the tombstones.
 */
bool sweep_next(struct workspace *workspace);
/* The tombstones that wait for a sweep that is due or under way. Needs state_lock. */
size_t sweep_backlog(const struct graph *graph);
