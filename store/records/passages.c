/*
 * No passage ranks above its record, so the best k passages all lie in the best k records. Those
 * are retrieved as usual, and each is then taken apart here.
 */
#include "store/records/passages.h"

#include "index/keywords/sections.h"
#include "store/format/json/text.h"
#include "store/records/snippets.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* Keyword hits do not depend on an embedder's passages: text is cut into pieces of this size. */
#define PIECE_BYTES 512

struct place {
	struct hit hit;
	size_t order; /* by the rank of its record, and then by its position */
	struct snippet snippet;
};

struct expansion {
	const struct query *query;
	enum space space;
	struct hit_list *list;
	struct analyzer analyzer;
	struct buffer places; /* those kept of the earlier records, and then all of this one */
	size_t next_order;
};

static void expansion_finish(struct expansion *expansion)
{
	analyzer_finish(&expansion->analyzer);
	buffer_finish(&expansion->places);
}

static int compare_places(const void *a, const void *b)
{
	const struct place *left = a;
	const struct place *right = b;

	if (left->hit.has_score && left->hit.score != right->hit.score)
		return left->hit.score > right->hit.score ? -1 : 1;
	if (!left->hit.has_score && left->hit.distance != right->hit.distance)
		return left->hit.distance < right->hit.distance ? -1 : 1;
	return (left->order > right->order) - (left->order < right->order);
}

static int compare_orders(const void *a, const void *b)
{
	const struct place *left = a;
	const struct place *right = b;

	return (left->order > right->order) - (left->order < right->order);
}

static int add_place(struct expansion *expansion, struct hit hit, struct range part,
		     struct error *err)
{
	struct place place = {.hit = hit, .order = expansion->next_order++};
	int rc = 0;

	if (expansion->query->parts & PART_SNIPPET)
		rc = snippet_choose(&expansion->analyzer, expansion->list->words, hit.content->text,
				    part, &place.snippet, err);
	buffer_add(&expansion->places, &place, sizeof(place));
	return rc < 0 ? rc : buffer_check(&expansion->places, err);
}

/* Adds a place for each passage of a record, or else for each piece of its text. */
static int add_places(struct expansion *expansion, struct hit hit, struct error *err)
{
	const struct hit_content *content = hit.content;
	size_t dimension = content->dimension;
	uint32_t end = 0;
	int rc = 0;

	/* The record that `like` names is read afterwards, and may be of another time. */
	if (content->passage_count && dimension != expansion->query->dimension)
		return query_check_dimension(expansion->query, dimension, err);
	for (uint32_t i = 0; rc == 0 && i < content->passage_count; i++) {
		struct range passage = content->passages[i];

		hit.passage_index = i;
		hit.distance = distance_exact(expansion->space, expansion->query->vector,
					      content->passage_vectors + i * dimension, dimension);
		rc = add_place(expansion, hit, passage_without_overlap(passage, end), err);
		end = passage.end;
	}
	if (content->passage_count)
		return rc;
	do {
		uint32_t start = end;

		end = (uint32_t)section_end(content->text, start, PIECE_BYTES);
		rc = add_place(expansion, hit, (struct range){start, end}, err);
	} while (rc == 0 && hit.has_score && end < content->text.size);
	return rc;
}

/*
 * Each side's part of the record's score goes to each place as far as that equals the record's best
 * on that side. The scores are then scaled so that the best place has the record's.
 */
static void score_places(struct place *places, size_t count, double farthest)
{
	const struct hit record = places[0].hit;
	double nearest = INFINITY;
	double worst = -INFINITY;
	float best_words = 0;
	float best = 0;
	bool has_phrase = false;

	for (size_t i = 0; i < count; i++) {
		nearest = fmin(nearest, places[i].hit.distance);
		worst = fmax(worst, places[i].hit.distance);
		best_words = MAX(best_words, places[i].snippet.score);
		has_phrase |= places[i].snippet.has_phrase;
	}
	farthest = isnan(farthest) ? worst : farthest;
	for (struct place *place = places; place < places + count; place++) {
		double nearness = record.content->passage_count && farthest > nearest
					  ? (farthest - place->hit.distance) / (farthest - nearest)
					  : 0;
		float wording = best_words > 0 ? place->snippet.score / best_words : 0;

		place->hit.score = (record.score - record.keyword_score) * (float)MAX(nearness, 0) +
				   record.keyword_score * wording;
		if (has_phrase && !place->snippet.has_phrase)
			place->hit.score = -1;
		best = MAX(best, place->hit.score);
	}
	for (struct place *place = places; place < places + count && best > 0; place++)
		place->hit.score = record.score * (place->hit.score / best);
}

/* Keeps the better of neighbours that would show the same text. Returns how many are left. */
static size_t drop_overlaps(struct place *places, size_t count)
{
	size_t kept = 1;

	for (size_t i = 1; i < count; i++) {
		if (places[i].snippet.at.start >= places[kept - 1].snippet.at.end)
			places[kept++] = places[i];
		else if (compare_places(&places[i], &places[kept - 1]) < 0)
			places[kept - 1] = places[i];
	}
	return kept;
}

/* Gives a place its own content, which shares the record's text. */
static int describe_place(struct expansion *expansion, struct place *place,
			  struct line_counter *lines, struct error *err)
{
	struct hit_content *content = arena_allocate(&expansion->list->contents, sizeof(*content));
	unsigned parts = expansion->query->parts;

	if (!content)
		return error_nomem(err);
	*content = *place->hit.content;
	place->hit.content = content;
	if (content->passage_count) {
		struct range at = content->passages[place->hit.passage_index];
		struct span passage = span_between(content->text, at.start, at.end);

		content->line = line_at(lines, content->text, at.start);
		if (parts & PART_VECTORS)
			content->vector = content->passage_vectors +
					  place->hit.passage_index * content->dimension;
		if (parts & PART_PASSAGE)
			content->passage = passage;
		passage.size = MIN(passage.size, EXCERPT_BYTES);
		if (parts & PART_EXCERPT)
			content->excerpt = (struct span){passage.data, utf8_valid_prefix(passage)};
	}
	if (parts & PART_SNIPPET)
		content_set_snippet(content, place->snippet.at, lines);
	return 0;
}

static int expand_record(struct expansion *expansion, const struct hit *record, struct error *err)
{
	const struct query *query = expansion->query;
	size_t earlier_bytes = expansion->places.size;
	int rc = add_places(expansion, *record, err);

	if (rc < 0)
		return rc;

	struct place *places = (struct place *)(expansion->places.data + earlier_bytes);
	size_t count = (expansion->places.size - earlier_bytes) / sizeof(*places);
	if (record->has_score)
		score_places(places, count, expansion->list->farthest);
	count = drop_overlaps(places, count);
	qsort(places, count, sizeof(*places), compare_places);
	count = MIN(count, query->passages);
	while (count > 1 &&
	       (record->has_score ? places[count - 1].hit.score <= 0
				  : places[count - 1].hit.distance > query->max_distance))
		count--;
	if (record->has_score)
		places[0].hit.score = record->score;

	struct line_counter lines = {0};
	qsort(places, count, sizeof(*places), compare_orders);
	for (size_t i = 0; rc == 0 && i < count; i++)
		rc = describe_place(expansion, &places[i], &lines, err);
	buffer_truncate(&expansion->places, earlier_bytes + count * sizeof(*places));
	return rc;
}

int hit_list_expand(struct hit_list *list, const struct query *query, enum space space,
		    const struct cancel *cancel, struct error *err)
{
	CLEANUP(expansion_finish)
	struct expansion expansion = {query, space, list,
				      .analyzer.language = list->words->language};

	for (size_t i = 0; i < list->count; i++) {
		int rc = cancel_check(cancel, err);

		if (rc == 0)
			rc = expand_record(&expansion, &list->hits[i], err);
		if (rc < 0)
			return rc;
	}

	struct place *places = (struct place *)expansion.places.data;
	size_t count = expansion.places.size / sizeof(*places);
	size_t first = MIN(count, query->offset);
	struct hit *hits = reallocarray(list->hits, count + 1, sizeof(*hits));
	if (!hits)
		return error_nomem(err);
	if (count)
		qsort(places, count, sizeof(*places), compare_places);
	list->hits = hits;
	list->count = MIN(count - first, query->k);
	for (size_t i = 0; i < list->count; i++)
		hits[i] = places[first + i].hit;
	return 0;
}
