/*
 * Searching the graph: the greedy descent through the upper levels, and the beam search on one
 * level (SEARCH-LAYER in the HNSW paper). Neither takes a lock.
 */
#pragma once

#include "index/codes/kernels.h"
#include "index/hnsw/workspace.h"

/* With fewer candidates than this, their spread says too little to judge the estimates by. */
#define MIN_AMBIGUITY_SAMPLE 16

struct beam_params {
	const struct estimator *estimator;
	unsigned level;
	/* Either may be 0. On level 0 the search also starts from the root. */
	uint32_t start_nodes[2];
	/*
	 * May be NULL. The search passes through the nodes that it rejects, but does not find them.
	 */
	const struct hnsw_query *filter;
	size_t width; /* how many nodes to find */
	/*
	 * Up to max_width are kept if they are within this fraction beyond the nearest few. May be
	 * 0.
	 */
	double margin;
	double error_margin; /* this fraction of their estimates' likely error is added to that */
	size_t max_width;
	size_t max_steps;
	size_t hits; /* if not 0, only this many of the nearest matter to the caller */
	/* With `hits`, it allows for rounding errors this many times the usual. */
	double caution;
};

/* A beam of this capacity cannot overflow at that width, unless there is a filter. */
static inline size_t beam_capacity(size_t width)
{
	return width + MAX_PLANES;
}

/* The cheapest precision that is unambiguous in most of the graph. */
enum precision beam_search_precision(const struct graph *graph);
/*
 * Descends greedily from the entry point through the levels above `level`. Returns the node that it
 * reaches, or 0 in an empty graph.
 */
uint32_t beam_search_descend(struct workspace *workspace, const struct estimator *estimator,
			     unsigned level);
/* Returns the entry hint that hnsw_locate promises. */
uint64_t beam_search_locate(struct workspace *workspace, const struct estimator *estimator);
/*
 * Descends to level 0: from the hint if that still names a suitable node, and otherwise from the
 * entry point.
 */
uint32_t beam_search_descend_from_hint(struct workspace *workspace,
				       const struct estimator *estimator, uint64_t hint);
/* Fills the workspace's `found`. Returns false if it ran out of steps, or of room in the beam. */
bool beam_search_level(struct workspace *workspace, const struct beam_params *params);
/* Which estimates have a likely error as large as the spread of the distances in `found`. */
enum ambiguity beam_search_ambiguity(const struct workspace *workspace,
				     const struct estimator *estimator);

static inline bool hnsw_query_allows(const struct hnsw_query *query, uint32_t owner)
{
	if (owner == query->excluded)
		return false;
	return !query->allowed ||
	       (owner / 64 < query->allowed_words && bit_test(query->allowed, owner));
}
