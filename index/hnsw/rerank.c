#include "index/hnsw/rerank.h"

#include <stdlib.h>

#define FIRST_CAPACITY 128

/* The owners that are already hits, in open addressing. */
struct owner_set {
	uint32_t *places;
	unsigned bits;
};

void finalists_add(struct finalists *finalists, const struct entry *entry, double low)
{
	if (finalists->count == finalists->capacity) {
		size_t capacity = finalists->capacity ? 2 * finalists->capacity : FIRST_CAPACITY;
		struct finalist *items = reallocarray(finalists->items, capacity, sizeof(*items));

		if (!items) {
			finalists->failed = true;
			return;
		}
		finalists->items = items;
		finalists->capacity = capacity;
	}
	finalists->items[finalists->count++] = (struct finalist){
		.distance = distance_round(low),
		.owner = entry->owner,
		.part = entry->part,
	};
}

void finalists_finish(struct finalists *finalists)
{
	free(finalists->items);
	*finalists = (struct finalists){0};
}

/* A bound goes before an equal distance, since it may turn out to tie with it and win. */
static inline bool precedes(const struct vector_source *source, const struct finalist *a,
			    const struct finalist *b)
{
	if (a->distance != b->distance)
		return a->distance < b->distance;
	if (!a->exact || !b->exact)
		return b->exact;
	if (a->owner == b->owner)
		return a->part < b->part;
	return source->compare(source->context, a->owner, b->owner) < 0;
}

static void sift_down(struct search *search, size_t place)
{
	struct finalist *heap = search->finalists.items, moving = heap[place];
	size_t count = search->finalists.count;

	for (size_t child; (child = 2 * place + 1) < count; place = child) {
		if (child + 1 < count && precedes(search->source, &heap[child + 1], &heap[child]))
			child++;
		if (!precedes(search->source, &heap[child], &moving))
			break;
		heap[place] = heap[child];
	}
	heap[place] = moving;
}

/* Where the owner is, or would go. A place holds owner + 1, or 0. */
static uint32_t *owner_place(const struct owner_set *set, uint32_t owner)
{
	size_t at = owner * UINT64_C(0x9e3779b97f4a7c15) >> (64 - set->bits);

	while (set->places[at] && set->places[at] != owner + 1)
		at = (at + 1) & (((size_t)1 << set->bits) - 1);
	return &set->places[at];
}

static int make_exact(const struct search *search, struct finalist *finalist, struct error *err)
{
	const struct hnsw_config *config = &search->graph->config;
	const struct vector_source *source = search->source;
	const float *vector = source->fetch(source->context, finalist->owner, finalist->part, err);

	if (!vector)
		return error_result(err);
	finalist->distance =
		distance_exact(config->space, search->query->vector, vector, config->dimension);
	finalist->exact = true;
	return 0;
}

static void announce_best(const struct search *search)
{
	const struct finalists *finalists = &search->finalists;
	size_t most = search->k < HNSW_MAX_PREFETCH ? search->k + 1 : HNSW_MAX_PREFETCH, count = 0;
	struct hnsw_hit best[HNSW_MAX_PREFETCH + 1];

	for (size_t i = 0; i < finalists->count; i++) {
		const struct finalist *next = &finalists->items[i];
		size_t place = count;

		for (; place > 0 && best[place - 1].distance > next->distance; place--)
			best[place] = best[place - 1];
		best[place] = (struct hnsw_hit){next->owner, next->part, next->distance};
		count += count < most;
	}
	if (count)
		search->source->prefetch(search->source->context, best, count);
}

int finalists_rank(struct search *search, struct hnsw_hit *hits, struct error *err)
{
	struct finalists *finalists = &search->finalists;
	unsigned bits = 66 - (unsigned)__builtin_clzll(search->k);
	CLEANUP(free_pointer) uint32_t *places = calloc((size_t)1 << bits, sizeof(*places));
	struct owner_set found = {places, bits};
	size_t count = 0;

	if (!places || finalists->failed)
		return error_nomem(err);
	if (search->source->prefetch)
		announce_best(search);
	for (size_t place = finalists->count / 2; place-- > 0;)
		sift_down(search, place);
	while (count < search->k && finalists->count) {
		struct finalist *best = &finalists->items[0];
		uint32_t *place = owner_place(&found, best->owner);

		if (!*place && !best->exact) {
			int rc = make_exact(search, best, err);
			if (rc < 0)
				return rc;
		} else {
			if (!*place)
				hits[count++] =
					(struct hnsw_hit){best->owner, best->part, best->distance};
			*place = best->owner + 1;
			*best = finalists->items[--finalists->count];
		}
		sift_down(search, 0);
	}
	finalists->count = 0;
	return (int)count;
}
