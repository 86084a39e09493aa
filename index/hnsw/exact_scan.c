/*
 * The exact scan, which reads the codes and not the links. Once k owners are certain to lie within
 * some distance, a part that is certain to lie beyond it is dropped. The rest are re-ranked.
 *
 * Small codes make little certain. So each part that may be a hit is measured at once, and unless
 * the query is `exact`, a part is dropped if it is all but certain to lie beyond.
 */
#include "index/hnsw/beam_search.h"
#include "index/hnsw/rerank.h"

#include <math.h>
#include <stdlib.h>

#define BATCH 128
/* An error beyond this many standard deviations comes once in some millions. */
#define SCAN_DEVIATIONS 5

struct scan_state {
	struct query_state *search;
	double *highs; /* a max-heap: the k least of the owners' upper bounds */
	double limit;  /* the greatest of them, rounded */
	uint32_t owner;
	double owner_high; /* the least upper bound among that owner's parts so far */
	enum precision precision;
	size_t count;
	uint32_t refs[BATCH], nodes[BATCH];
};

/* Puts a smaller bound in place of the heap's greatest, and lowers the limit to match. */
static void replace_greatest_bound(struct scan_state *scan, double high)
{
	size_t count = scan->search->k, position = 0;
	double *heap = scan->highs;

	for (size_t child = 1; child < count; child = 2 * position + 1) {
		if (child + 1 < count && heap[child + 1] > heap[child])
			child++;
		if (heap[child] <= high)
			break;
		heap[position] = heap[child];
		position = child;
	}
	heap[position] = high;
	scan->limit = distance_round(heap[0]);
	/* Anything that rounds to the limit could still tie. */
	scan->limit += fabs(scan->limit) * 0x1p-23 + 0x1p-149;
}

/* Drops from the batch what the coarse half of each code already rules out. */
static void drop_by_coarse_bounds(struct scan_state *scan)
{
	const struct estimator *estimator = scan->search->estimator;
	double estimates[BATCH];
	size_t kept = 0;

	estimator_prefetch_and_estimate(estimator, PRECISION_COARSE, scan->nodes, scan->count,
					estimates);
	for (size_t i = 0; i < scan->count; i++) {
		double low =
			estimator_bounds(estimator, PRECISION_COARSE, scan->nodes[i], estimates[i])
				.low;

		scan->refs[kept] = scan->refs[i];
		scan->nodes[kept] = scan->nodes[i];
		kept += low <= scan->limit;
	}
	scan->count = kept;
}

/* Counts the current owner's upper bound, once for all its parts. */
static void finish_owner(struct scan_state *scan)
{
	if (scan->owner_high < scan->highs[0])
		replace_greatest_bound(scan, scan->owner_high);
	scan->owner_high = INFINITY;
}

/* Adds the part to the candidates if it may be within the limit. */
static int consider(struct scan_state *scan, uint32_t number, double estimate, struct error *err)
{
	struct query_state *search = scan->search;
	const struct vector_ref *ref = graph_ref(search->graph, number);
	bool is_small = search->graph->quantizer.kind == CODE_ROTATED;
	struct distance_bounds bounds = {0};

	if (is_small && !search->query->exact)
		bounds.low = estimator_likely_lower_bound(search->estimator, ref->node, estimate,
							  SCAN_DEVIATIONS);
	else
		bounds = estimator_bounds(search->estimator, PRECISION_FINE, ref->node, estimate);
	if (bounds.low > scan->limit)
		return 0;
	rerank_add(search, number, bounds.low);
	if (is_small) {
		const struct rerank_candidate *measured = rerank_measure_latest(search, err);

		if (!measured)
			return error_result(err);
		bounds.high = measured->distance;
		search->rerank.count -= bounds.high > scan->limit;
	}
	if (ref->owner != scan->owner)
		finish_owner(scan);
	scan->owner = ref->owner;
	scan->owner_high = fmin(scan->owner_high, bounds.high);
	return 0;
}

/* Considers each part of the batch, and empties it. */
static int score_batch(struct scan_state *scan, struct error *err)
{
	struct query_state *search = scan->search;
	double estimates[BATCH];

	if (scan->precision == PRECISION_COARSE && scan->limit < INFINITY)
		drop_by_coarse_bounds(scan);
	estimator_prefetch_and_estimate(search->estimator, PRECISION_FINE, scan->nodes, scan->count,
					estimates);
	for (size_t i = 0; i < scan->count; i++)
		if (consider(scan, scan->refs[i], estimates[i], err) < 0)
			return error_result(err);
	scan->count = 0;
	return 0;
}

static inline int scan_owner(struct scan_state *scan, size_t owner, struct error *err)
{
	const struct graph *graph = scan->search->graph;

	if (owner == scan->search->query->excluded)
		return 0;
	for (uint32_t at = graph_first_ref_of_owner(graph, owner); at;
	     at = graph_ref_ties(graph, at).next_part) {
		scan->refs[scan->count] = at;
		scan->nodes[scan->count] = graph_ref(graph, at)->node;
		if (++scan->count == BATCH && score_batch(scan, err) < 0)
			return error_result(err);
	}
	return 0;
}

int exact_scan(struct query_state *search, struct error *err)
{
	const struct hnsw_query *query = search->query;
	CLEANUP(free_pointer) double *highs = reallocarray(NULL, search->k, sizeof(*highs));
	struct scan_state scan = {search, highs, .limit = INFINITY, .owner_high = INFINITY,
				  .precision = beam_search_precision(search->graph)};
	size_t words = (search->graph->owner_end + 63) / 64;

	if (!highs)
		return error_nomem(err);
	highs[0] = INFINITY;
	for (size_t i = 1; i < search->k; i++)
		highs[i] = INFINITY;
	if (query->allowed && query->allowed_words < words)
		words = query->allowed_words;
	for (size_t word = 0; word < words; word++)
		for (uint64_t bits = query->allowed ? query->allowed[word] : UINT64_MAX; bits;
		     bits &= bits - 1)
			if (scan_owner(&scan, word * 64 + (size_t)__builtin_ctzll(bits), err) < 0)
				return error_result(err);
	return score_batch(&scan, err);
}
