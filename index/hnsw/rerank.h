/* The parts that might be among a query's hits, and the exact ranking that picks the hits. */
#pragma once

#include "index/hnsw/graph.h"

struct rerank_candidate {
	double distance; /* a lower bound, until it is exact */
	uint32_t owner, part;
	bool exact;
};

/* Starts as {0}. A failed allocation sticks, and rerank_pick_hits reports it. */
struct rerank_list {
	struct rerank_candidate *items;
	size_t count, capacity;
	bool failed;
};

/* One query on its way. */
struct query_state {
	struct graph *graph;
	const struct hnsw_query *query;
	const struct vector_source *source;
	const struct estimator *estimator;
	size_t k; /* at least 1, and no more than the index's owners */
	struct rerank_list rerank;
};

void rerank_add(struct rerank_list *rerank, const struct vector_ref *ref, double low);
void rerank_finish(struct rerank_list *rerank);
/*
 * Fills up to k hits, and returns how many. It fetches a vector only if its bound says that it
 * could be next, and uses up the finalists.
 */
int rerank_pick_hits(struct query_state *search, struct hnsw_hit *hits, struct error *err);

/* Adds every part that is not certain to miss the answer, at a cost in step with the matches. */
void exact_scan(struct query_state *search);
