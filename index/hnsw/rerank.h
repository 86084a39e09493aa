/* The parts that might be among a query's hits, and the exact ranking that picks the hits. */
#pragma once

#include "index/hnsw/graph.h"

struct finalist {
	double distance; /* a lower bound, until it is exact */
	uint32_t owner, part;
	bool exact;
};

/* Starts as {0}. A failed allocation sticks, and finalists_rank reports it. */
struct finalists {
	struct finalist *items;
	size_t count, capacity;
	bool failed;
};

/* One query on its way. */
struct search {
	struct graph *graph;
	const struct hnsw_query *query;
	const struct vector_source *source;
	const struct probe *probe;
	size_t k; /* at least 1, and no more than the index's owners */
	struct finalists finalists;
};

void finalists_add(struct finalists *finalists, const struct entry *entry, double low);
void finalists_finish(struct finalists *finalists);
/*
 * Fills up to k hits, and returns how many. It fetches a vector only if its bound says that it
 * could be next, and uses up the finalists.
 */
int finalists_rank(struct search *search, struct hnsw_hit *hits, struct error *err);

/* Adds every part that is not certain to miss the answer, at a cost in step with the matches. */
void scan_matches(struct search *search);
