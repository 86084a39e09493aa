/*
 * The exact scan. It reads only rows. Once k owners are certain to lie within some distance, a
 * part that is certain to lie beyond it is out; what remains is ranked exactly.
 */
#include "index/hnsw/beam_search.h"
#include "index/hnsw/rerank.h"

#include <math.h>
#include <stdlib.h>

#define BATCH 128

struct scan {
	struct search *search;
	double *highs; /* a max-heap: the k least of the owners' upper bounds */
	double limit;  /* its top, rounded */
	uint32_t owner;
	double owner_high; /* the least upper bound of its parts so far */
	enum grain grain;
	size_t count;
	uint32_t entries[BATCH], nodes[BATCH];
};

static void lower_limit(struct scan *scan, double high)
{
	size_t count = scan->search->k, place = 0;
	double *heap = scan->highs;

	for (size_t child; (child = 2 * place + 1) < count; place = child) {
		if (child + 1 < count && heap[child + 1] > heap[child])
			child++;
		if (heap[child] <= high)
			break;
		heap[place] = heap[child];
	}
	heap[place] = high;
	scan->limit = distance_round(heap[0]);
	/* Anything that rounds to the limit could still tie. */
	scan->limit += fabs(scan->limit) * 0x1p-23 + 0x1p-149;
}

/* Drops from the batch what half of each row already rules out. */
static void sift_batch(struct scan *scan)
{
	const struct probe *probe = scan->search->probe;
	double estimates[BATCH];
	size_t kept = 0;

	probe_score(probe, GRAIN_COARSE, scan->nodes, scan->count, estimates);
	for (size_t i = 0; i < scan->count; i++) {
		double low = probe_bounds(probe, GRAIN_COARSE, scan->nodes[i], estimates[i]).low;

		scan->entries[kept] = scan->entries[i];
		scan->nodes[kept] = scan->nodes[i];
		kept += low <= scan->limit;
	}
	scan->count = kept;
}

static void finish_owner(struct scan *scan)
{
	if (scan->owner_high < scan->highs[0])
		lower_limit(scan, scan->owner_high);
	scan->owner_high = INFINITY;
}

static void score_batch(struct scan *scan)
{
	struct search *search = scan->search;
	double estimates[BATCH];

	if (scan->grain == GRAIN_COARSE && scan->limit < INFINITY)
		sift_batch(scan);
	probe_score(search->probe, GRAIN_FINE, scan->nodes, scan->count, estimates);
	for (size_t i = 0; i < scan->count; i++) {
		const struct entry *entry = entry_at(search->graph, scan->entries[i]);
		struct bounds bounds =
			probe_bounds(search->probe, GRAIN_FINE, scan->nodes[i], estimates[i]);

		if (bounds.low > scan->limit)
			continue;
		if (entry->owner != scan->owner)
			finish_owner(scan);
		scan->owner = entry->owner;
		scan->owner_high = fmin(scan->owner_high, bounds.high);
		finalists_add(&search->finalists, entry, bounds.low);
	}
	scan->count = 0;
}

static inline void scan_owner(struct scan *scan, size_t owner)
{
	const struct graph *graph = scan->search->graph;

	if (owner == scan->search->query->excluded)
		return;
	for (uint32_t at = owner_entry(graph, owner); at; at = entry_at(graph, at)->next_part) {
		scan->entries[scan->count] = at;
		scan->nodes[scan->count] = entry_at(graph, at)->node;
		if (++scan->count == BATCH)
			score_batch(scan);
	}
}

void scan_matches(struct search *search)
{
	const struct hnsw_query *query = search->query;
	CLEANUP(free_pointer) double *highs = reallocarray(NULL, search->k, sizeof(*highs));
	struct scan scan = {search, highs, .limit = INFINITY, .owner_high = INFINITY,
			    .grain = walk_grain(search->graph)};
	size_t words = (search->graph->owner_end + 63) / 64;

	if (!highs) {
		search->finalists.failed = true;
		return;
	}
	highs[0] = INFINITY;
	for (size_t i = 1; i < search->k; i++)
		highs[i] = INFINITY;
	if (query->allowed && query->allowed_words < words)
		words = query->allowed_words;
	for (size_t word = 0; word < words; word++)
		for (uint64_t bits = query->allowed ? query->allowed[word] : UINT64_MAX; bits;
		     bits &= bits - 1)
			scan_owner(&scan, word * 64 + (size_t)__builtin_ctzll(bits));
	score_batch(&scan);
}
