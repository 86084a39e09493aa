/* Re-ranking: picking a query's hits from its candidates, by exact distance. */
#pragma once

#include "index/hnsw/graph.h"

struct rerank_candidate {
	double distance; /* a lower bound, until it is exact */
	uint32_t owner, part;
	bool exact, prefetched;
};

/* Starts as {0}. After a failed allocation `failed` stays set, and rerank_pick_hits reports it. */
struct rerank_list {
	struct rerank_candidate *items;
	size_t count, capacity;
	bool failed;
};

/* The state of one query, from its candidates to its hits. */
struct query_state {
	struct graph *graph;
	const struct hnsw_query *query;
	const struct vector_source *source;
	const struct estimator *estimator;
	size_t k;		       /* at least 1, and no more than the index's owners */
	double deviations;	       /* of a code's error that a likely bound allows for */
	struct distance_origin origin; /* the query */
	struct rerank_list rerank;
};

static inline double query_lower_bound(const struct query_state *search, uint32_t node,
				       double estimate)
{
	return estimator_likely_lower_bound(search->estimator, node, estimate, search->deviations);
}

/* Adds a candidate, whose distance is at least `low`. */
void rerank_add(struct query_state *search, uint32_t ref, double low);
/* Gives the latest candidate its exact distance, and returns it, or NULL after a failure. */
const struct rerank_candidate *rerank_measure_latest(struct query_state *search, struct error *err);
void rerank_finish(struct rerank_list *rerank);
/*
 * Fills up to k hits, returns how many, and empties the list. It fetches a vector only when its
 * lower bound says that it could be the next hit.
 */
int rerank_pick_hits(struct query_state *search, struct hnsw_hit *hits, struct error *err);

/*
 * exact_scan.c. Adds as a candidate every matching part that could be a hit. Its cost is in
 * proportion to the matches.
 */
int exact_scan(struct query_state *search, struct error *err);
