/* The best-first walk over the graph. */
#pragma once

#include "index/hnsw/workspace.h"

/* Fewer candidates say too little about the spread of their distances. */
#define BLUR_SAMPLE 16

struct walk {
	const struct probe *probe;
	unsigned level;
	uint32_t seeds[2]; /* where to start, besides the root on level 0; either may be 0 */
	/* Nodes that it rejects are walked through, but not found. It may be NULL. */
	const struct hnsw_query *filter;
	size_t width; /* how many to find */
	/* Up to `widest` are kept, if only this share farther than the nearest few. It may be 0. */
	double margin;
	size_t widest;
	size_t most_steps;
};

/* A pool of this capacity cannot overflow at that width, unless there is a filter. */
static inline size_t walk_capacity(const struct graph *graph, size_t width)
{
	return width + level_width(graph, 0);
}

/* The cheapest grain that suits most of the graph. */
enum grain walk_grain(const struct graph *graph);
/* The node that greedy steps from the top reach on the levels above `level`, or 0. */
uint32_t walk_descend(struct walker *walker, const struct probe *probe, unsigned level);
/* As hnsw_locate, from the way that a descent takes through the highest levels. */
uint64_t walk_locate(struct walker *walker, const struct probe *probe);
/*
 * Descends to level 0: from the place if that still names a fit node, and otherwise from the top.
 */
uint32_t walk_land(struct walker *walker, const struct probe *probe, uint64_t place);
/* Fills the walker's `found`. False if the steps or the pool ran out. */
bool walk_level(struct walker *walker, const struct walk *walk);
/* Which grains cannot tell the near end of what was found from the far end. */
enum blur walk_blur(const struct walker *walker, const struct probe *probe);

static inline bool query_allows(const struct hnsw_query *query, uint32_t owner)
{
	if (owner == query->excluded)
		return false;
	return !query->allowed ||
	       (owner / 64 < query->allowed_words && bit_test(query->allowed, owner));
}
