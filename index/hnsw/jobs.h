/*
 * The jobs of the backlog. Each function does one short job and returns whether it found one. The
 * caller holds `shape` shared.
 */
#pragma once

#include "index/hnsw/beam_search.h"

/* The width of the walk that finds a new node's neighbours. */
size_t insert_beam_width(const struct graph *graph);
/* Links a waiting node. */
bool insert_next(struct workspace *workspace);

/* Routes a removed node's neighbours round it. */
bool repair_next(struct workspace *workspace);
/* Takes the last links to bypassed nodes from a stretch of the graph, and at its end frees them. */
bool sweep_next(struct workspace *workspace);
/* The dead nodes that wait for a sweep that is due or under way. Needs the queue lock. */
size_t sweep_backlog(const struct graph *graph);
