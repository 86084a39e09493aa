/*
 * Hybrid search: one ranking from a vector search and a keyword search.
 *
 * Each side's best hits are scaled from 1 down to 0, and a record scores a weighted mean of its
 * two. Scaling hides whether a side found anything good, and no fixed weight suits both a bare
 * identifier and a question about code. So each side's weight is also multiplied by how sure it is.
 */
#include "index/keywords/keyword_query.h"
#include "store/backend.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* The vector side counts 1 if its first hit is this much nearer than its last. */
#define USUAL_CONTRAST (1.0 / 3)
#define CONFIDENCE_MIN 0.25
#define CONFIDENCE_MAX 2.0

struct candidate {
	struct hit hit;
	size_t rank; /* the better of its two, which orders equal scores */
};

struct side {
	const struct hit *hits;
	size_t count;
	double first, last; /* the distances or scores that are scaled to 1 and to 0 */
	double weight;
};

static struct side vector_side(const struct hit *hits, size_t count, double share)
{
	if (count == 0 || share == 0)
		return (struct side){0};

	double first = hits[0].distance;
	double last = hits[MIN(count, FUSION_DEPTH) - 1].distance;
	double contrast = last > first ? (last - first) / fabs(last) : 0;
	double confidence = MAX(CONFIDENCE_MIN, MIN(contrast / USUAL_CONTRAST, CONFIDENCE_MAX));
	return (struct side){hits, count, first, last, share * confidence};
}

static struct side keyword_side(const struct hit *hits, size_t count, double share,
				const struct keyword_query *words)
{
	if (count == 0 || share == 0)
		return (struct side){0};

	/* A short list has every match, so its last is still better than what is not in it. */
	double first = hits[0].score;
	double last = count < FUSION_DEPTH ? 0 : hits[FUSION_DEPTH - 1].score;
	double confidence = MIN(first / keyword_query_plain_score(words), CONFIDENCE_MAX);
	return (struct side){hits, count, first, last, share * confidence};
}

static double scaled(const struct side *side, size_t rank, double value)
{
	if (rank >= FUSION_DEPTH)
		return 0;
	return side->first == side->last ? 1 : (value - side->last) / (side->first - side->last);
}

static int compare_versions(const void *a, const void *b)
{
	const struct hit *left = &((const struct candidate *)a)->hit;
	const struct hit *right = &((const struct candidate *)b)->hit;

	return (left->version > right->version) - (left->version < right->version);
}

static int compare_scores(const void *a, const void *b)
{
	const struct candidate *left = a;
	const struct candidate *right = b;

	if (left->hit.score != right->hit.score)
		return left->hit.score > right->hit.score ? -1 : 1;
	if (left->rank != right->rank)
		return left->rank < right->rank ? -1 : 1;
	return span_compare(left->hit.id, right->hit.id);
}

/* Fills `out` with each record of either side once, and returns how many they are. */
static size_t merge(const struct side *vector, const struct side *keyword, struct candidate *out)
{
	double total = vector->weight + keyword->weight;
	size_t count = vector->count;

	for (size_t rank = 0; rank < vector->count; rank++) {
		out[rank] = (struct candidate){vector->hits[rank], rank};
		out[rank].hit.has_score = true;
		out[rank].hit.score = (float)(scaled(vector, rank, vector->hits[rank].distance) *
					      vector->weight / total);
	}
	qsort(out, count, sizeof(*out), compare_versions);

	for (size_t rank = 0; rank < keyword->count; rank++) {
		struct candidate found = {keyword->hits[rank], rank};
		struct candidate *both =
			bsearch(&found, out, vector->count, sizeof(*out), compare_versions);

		found.hit.score =
			(float)(scaled(keyword, rank, found.hit.score) * keyword->weight / total);
		found.hit.keyword_score = found.hit.score;
		if (!both) {
			out[count++] = found;
			continue;
		}
		both->hit.score = MIN(1, both->hit.score + found.hit.score);
		both->hit.keyword_score = found.hit.score;
		both->hit.section = found.hit.section;
		both->rank = MIN(both->rank, rank);
	}
	return count;
}

int hit_list_fuse(struct hit_list *list, const struct hit *keyword_hits, size_t keyword_count,
		  double weight, struct error *err)
{
	struct side vector = vector_side(list->hits, list->count, weight);
	struct side keyword = keyword_side(keyword_hits, keyword_count, 1 - weight, list->words);
	size_t most = vector.count + keyword.count + 1;
	CLEANUP(free_pointer) struct candidate *all = reallocarray(NULL, most, sizeof(*all));
	struct hit *fused = all ? reallocarray(NULL, most, sizeof(*fused)) : NULL;

	if (!fused)
		return error_nomem(err);
	list->farthest = vector.count >= FUSION_DEPTH ? vector.last : NAN;
	list->count = merge(&vector, &keyword, all);
	qsort(all, list->count, sizeof(*all), compare_scores);
	for (size_t i = 0; i < list->count; i++)
		fused[i] = all[i].hit;
	free(list->hits);
	list->hits = fused;
	return 0;
}
