/* The best-first walk over the graph. */
#pragma once

#include "index/hnsw/workspace.h"

/* Fewer candidates say too little about the spread of their distances. */
#define MIN_AMBIGUITY_SAMPLE 16

struct beam_params {
	const struct estimator *estimator;
	unsigned level;
	uint32_t start_nodes[2]; /* where to start, besides the root on level 0; either may be 0 */
	/* Nodes that it rejects are walked through, but not found. It may be NULL. */
	const struct hnsw_query *filter;
	size_t width; /* how many to find */
	/* Up to `widest` are kept, if only this share farther than the nearest few. It may be 0. */
	double margin;
	size_t max_width;
	size_t max_steps;
};

/* A pool of this capacity cannot overflow at that width, unless there is a filter. */
static inline size_t beam_capacity(const struct graph *graph, size_t width)
{
	return width + graph_max_links(graph, 0);
}

/* The cheapest grain that suits most of the graph. */
enum precision beam_search_precision(const struct graph *graph);
/* The node that greedy steps from the top reach on the levels above `level`, or 0. */
uint32_t beam_search_descend(struct workspace *workspace, const struct estimator *estimator,
			     unsigned level);
/* As hnsw_locate, from the way that a descent takes through the highest levels. */
uint64_t beam_search_locate(struct workspace *workspace, const struct estimator *estimator);
/*
 * Descends to level 0: from the place if that still names a fit node, and otherwise from the top.
 */
uint32_t beam_search_descend_from_hint(struct workspace *workspace,
				       const struct estimator *estimator, uint64_t hint);
/* Fills the walker's `found`. False if the steps or the pool ran out. */
bool beam_search_level(struct workspace *workspace, const struct beam_params *params);
/* Which grains cannot tell the near end of what was found from the far end. */
enum ambiguity beam_search_ambiguity(const struct workspace *workspace,
				     const struct estimator *estimator);

static inline bool hnsw_query_allows(const struct hnsw_query *query, uint32_t owner)
{
	if (owner == query->excluded)
		return false;
	return !query->allowed ||
	       (owner / 64 < query->allowed_words && bit_test(query->allowed, owner));
}
