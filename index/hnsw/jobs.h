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

/* Links the neighbors of a tombstone to other nodes in its place. */
bool repair_next(struct workspace *workspace);
/*
 * Removes the remaining links to repaired tombstones from a range of slots. After the last range,
 * it frees the tombstones.
 */
bool sweep_next(struct workspace *workspace);
/* The tombstones that wait for a sweep that is due or under way. Needs state_lock. */
size_t sweep_backlog(const struct graph *graph);
