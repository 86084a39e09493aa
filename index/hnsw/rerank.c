/*
 * The candidates form a min-heap. While the first has only a lower bound, it gets its exact
 * distance and sinks. Once the first is exact, no other can be nearer, so it is the next hit.
 */
#include "index/hnsw/rerank.h"

#include <stdlib.h>

#define FIRST_CAPACITY 128

/* The owners that are already hits: a hash set with open addressing. */
struct owner_set {
	uint32_t *positions;
	unsigned bits;
};

void rerank_add(struct query_state *search, uint32_t ref, double low)
{
	struct rerank_list *rerank = &search->rerank;

	if (rerank->count == rerank->capacity) {
		size_t capacity = rerank->capacity ? 2 * rerank->capacity : FIRST_CAPACITY;
		struct rerank_candidate *items =
			reallocarray(rerank->items, capacity, sizeof(*items));

		if (!items) {
			rerank->failed = true;
			return;
		}
		rerank->items = items;
		rerank->capacity = capacity;
	}
	rerank->items[rerank->count++] = (struct rerank_candidate){
		.distance = distance_round(low),
		.owner = graph_ref(search->graph, ref)->owner,
		.part = graph_ref_ties(search->graph, ref).part,
	};
}

void rerank_finish(struct rerank_list *rerank)
{
	free(rerank->items);
	*rerank = (struct rerank_list){0};
}

/*
 * The order of the heap. A bound goes before an equal exact distance, since it may turn out to tie
 * with it and win the tie.
 */
static inline bool precedes(const struct vector_source *source, const struct rerank_candidate *a,
			    const struct rerank_candidate *b)
{
	if (a->distance != b->distance)
		return a->distance < b->distance;
	if (!a->exact || !b->exact)
		return b->exact;
	if (a->owner == b->owner)
		return a->part < b->part;
	return source->compare(source->context, a->owner, b->owner) < 0;
}

static void sift_down(struct query_state *search, size_t position)
{
	struct rerank_candidate *heap = search->rerank.items, moving = heap[position];
	size_t count = search->rerank.count;

	for (size_t child = 2 * position + 1; child < count; child = 2 * position + 1) {
		if (child + 1 < count && precedes(search->source, &heap[child + 1], &heap[child]))
			child++;
		if (!precedes(search->source, &heap[child], &moving))
			break;
		heap[position] = heap[child];
		position = child;
	}
	heap[position] = moving;
}

/* The slot where the owner is, or would go. A slot holds owner + 1, or 0 if it is empty. */
static uint32_t *owner_slot(const struct owner_set *set, uint32_t owner)
{
	size_t at = owner * UINT64_C(0x9e3779b97f4a7c15) >> (64 - set->bits);

	while (set->positions[at] && set->positions[at] != owner + 1)
		at = (at + 1) & (((size_t)1 << set->bits) - 1);
	return &set->positions[at];
}

static int make_exact(const struct query_state *search, struct rerank_candidate *candidate,
		      struct error *err)
{
	const struct vector_source *source = search->source;
	const float *vector =
		source->fetch(source->context, candidate->owner, candidate->part, err);

	if (!vector)
		return error_result(err);
	candidate->distance = distance_round(distance_from(&search->origin, vector));
	candidate->exact = true;
	return 0;
}

const struct rerank_candidate *rerank_measure_latest(struct query_state *search, struct error *err)
{
	struct rerank_list *rerank = &search->rerank;

	if (rerank->failed) {
		error_fill(err, ENOMEM, "out of memory");
		return NULL;
	}
	struct rerank_candidate *latest = &rerank->items[rerank->count - 1];
	return make_exact(search, latest, err) < 0 ? NULL : latest;
}

/*
 * Tells the source which candidates will be fetched next: the `most` with the least bounds. It
 * finds them by a best-first walk of the heap, in which `edge` holds the positions not yet taken.
 */
static void prefetch_next(const struct query_state *search, size_t most)
{
	enum {
		MOST_TAKEN = 4 * HNSW_MAX_PREFETCH
	};
	struct rerank_candidate *heap = search->rerank.items;
	struct hnsw_hit next[HNSW_MAX_PREFETCH];
	size_t edge[MOST_TAKEN + 2] = {0}, edge_count = 1, count = 0;

	for (size_t taken = 0; edge_count && count < most && taken < MOST_TAKEN; taken++) {
		size_t least = 0;

		for (size_t i = 1; i < edge_count; i++)
			least = heap[edge[i]].distance < heap[edge[least]].distance ? i : least;
		size_t at = edge[least];
		edge[least] = edge[--edge_count];
		for (size_t child = 2 * at + 1; child <= 2 * at + 2 && child < search->rerank.count;
		     child++)
			edge[edge_count++] = child;
		if (heap[at].exact)
			continue;
		heap[at].prefetched = true;
		next[count++] = (struct hnsw_hit){heap[at].owner, heap[at].part, heap[at].distance};
	}
	search->source->prefetch(search->source->context, next, count);
}

/* After the first few, small codes still leave many to fetch, and others one or two. */
static size_t prefetch_count(const struct query_state *search, size_t hits, size_t fetches)
{
	size_t wanted = fetches < search->k ? search->k - hits + 1 : 2;

	return search->graph->quantizer.kind == CODE_ROTATED || wanted > HNSW_MAX_PREFETCH
		       ? HNSW_MAX_PREFETCH
		       : wanted;
}

/*
 * Puts the candidate among `count` hits, in order. That is nearly always at the end, but a bound
 * that is only likely may have held back a candidate that is nearer than some of them.
 */
static void insert_hit(const struct vector_source *source, struct hnsw_hit *hits, size_t count,
		       const struct rerank_candidate *candidate)
{
	for (; count > 0; count--) {
		struct hnsw_hit last = hits[count - 1];

		if (precedes(source,
			     &(struct rerank_candidate){last.distance, last.owner, .exact = true},
			     candidate))
			break;
		hits[count] = last;
	}
	hits[count] = (struct hnsw_hit){candidate->owner, candidate->part, candidate->distance};
}

int rerank_pick_hits(struct query_state *search, struct hnsw_hit *hits, struct error *err)
{
	assert(search->k >= 1);
	struct rerank_list *rerank = &search->rerank;
	unsigned bits = 66 - (unsigned)__builtin_clzll(search->k);
	CLEANUP(free_pointer) uint32_t *positions = calloc((size_t)1 << bits, sizeof(*positions));
	struct owner_set found = {positions, bits};
	size_t count = 0, fetches = 0;

	if (!positions || rerank->failed)
		return error_nomem(err);
	for (size_t position = rerank->count / 2; position-- > 0;)
		sift_down(search, position);
	while (count < search->k && rerank->count) {
		struct rerank_candidate *best = &rerank->items[0];
		uint32_t *position = owner_slot(&found, best->owner);

		if (!*position && !best->exact) {
			if (search->source->prefetch && !best->prefetched)
				prefetch_next(search, prefetch_count(search, count, fetches));
			fetches++;
			if (make_exact(search, best, err) < 0)
				return error_result(err);
		} else {
			if (!*position)
				insert_hit(search->source, hits, count++, best);
			*position = best->owner + 1;
			*best = rerank->items[--rerank->count];
		}
		sift_down(search, 0);
	}
	rerank->count = 0;
	return (int)count;
}
