/*
 * No passage ranks above its record, so the best k passages all lie in the best k records. Those
 * are retrieved as usual, and each is then taken apart here. Choosing a snippet is dear, and a
 * record can have thousands of places, so only those in its best sections and nearest passages are
 * read.
 */
#include "store/records/passages.h"

#include "index/keywords/sections.h"
#include "store/format/json/text.h"
#include "store/records/snippets.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* Keyword hits do not depend on an embedder's passages: text is cut into pieces of this size. */
#define PIECE_BYTES 512
/* Neighbours can show the same line, so more of the nearest passages are read than are wanted. */
#define NEAREST_READ_PER_HIT 2
/* Once a phrase is found, this many sections in a row without it end the search for more. */
#define SECTIONS_WITHOUT_PHRASE_MAX 8

struct place {
	struct hit hit;
	size_t order; /* by the rank of its record, and then by its position */
	struct range part;
	struct snippet snippet;
	bool is_read; /* it has its snippet, if one is wanted, and may be a hit */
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
	struct place place = {.hit = hit,
			      .order = expansion->next_order++,
			      .part = part,
			      .is_read = !(expansion->query->parts & PART_SNIPPET)};

	buffer_add(&expansion->places, &place, sizeof(place));
	return buffer_check(&expansion->places, err);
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

static int read_place(struct expansion *expansion, struct place *place, struct error *err)
{
	if (place->is_read)
		return 0;
	place->is_read = true;
	return snippet_choose(&expansion->analyzer, expansion->list->words,
			      place->hit.content->text, place->part, &place->snippet, err);
}

static int compare_distances(const void *a, const void *b)
{
	const struct place *left = *(struct place *const *)a;
	const struct place *right = *(struct place *const *)b;

	if (left->hit.distance != right->hit.distance)
		return left->hit.distance < right->hit.distance ? -1 : 1;
	return compare_orders(left, right);
}

/* In a record that has no passages, that is just its first place. */
static int read_nearest(struct expansion *expansion, struct place *places, size_t count,
			struct error *err)
{
	if (places[0].hit.content->passage_count == 0)
		return read_place(expansion, places, err);

	CLEANUP(free_pointer) struct place **nearest = calloc(count, sizeof(struct place *));
	int rc = 0;
	if (!nearest)
		return error_nomem(err);
	for (size_t i = 0; i < count; i++)
		nearest[i] = &places[i];
	qsort(nearest, count, sizeof(struct place *), compare_distances);
	for (size_t i = 0;
	     rc == 0 && i < count && i / NEAREST_READ_PER_HIT < expansion->query->passages; i++)
		rc = read_place(expansion, nearest[i], err);
	return rc;
}

/* 1 if any of the query's phrases may start in the section, or if it has none. */
static int may_have_phrase(const struct keyword_query *words, struct span text,
			   struct range section, struct error *err)
{
	int rc = words->phrase_count == 0;

	for (size_t i = 0; rc == 0 && i < words->phrase_count; i++) {
		size_t reach = SNIPPET_BYTES + 2 * words->phrases[i].words.size;

		rc = phrases_match(&words->phrases[i], 1,
				   span_between(text, section.start - MIN(section.start, reach),
						MIN(text.size, section.end + reach)),
				   err);
	}
	return rc;
}

/* The first place that ends after an offset. They are in the order of the text. */
static size_t place_at(const struct place *places, size_t count, uint32_t offset)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (places[middle].part.end > offset)
			count = middle;
		else
			low = middle + 1;
	}
	return low;
}

static int read_best_sections(struct expansion *expansion, struct place *places, size_t count,
			      struct error *err)
{
	const struct hit *record = &places[0].hit;
	const struct keyword_query *words = expansion->list->words;
	struct span text = record->content->text;
	struct range whole = {0, (uint32_t)text.size};
	const struct range *section = record->sections ? record->sections : &whole;
	const struct range *end = section + (record->sections ? record->section_count : 1);
	size_t wanted = expansion->query->passages;

	for (size_t patience = SIZE_MAX; section < end && wanted > 0 && patience > 0; section++) {
		int rc = may_have_phrase(words, text, *section, err);

		patience = rc == 0 ? patience - 1 : SECTIONS_WITHOUT_PHRASE_MAX;
		if (rc == 0)
			continue;
		for (size_t i = place_at(places, count, section->start);
		     rc >= 0 && i < count && places[i].part.start < section->end; i++)
			rc = read_place(expansion, &places[i], err);
		if (rc < 0)
			return rc;
		wanted--;
	}
	return 0;
}

static size_t drop_unread(struct place *places, size_t count)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		if (places[i].is_read)
			places[kept++] = places[i];
	return kept;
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
		if (parts & PART_EXCERPT) {
			passage = text_past_front_matter(content->text, passage, &content->line);
			passage.size = MIN(passage.size, EXCERPT_BYTES);
			content->excerpt = (struct span){passage.data, utf8_valid_prefix(passage)};
		}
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
	assert(places && count > 0);

	bool words_count = record->has_score &&
			   (record->keyword_score > 0 || expansion->list->words->phrase_count);
	if (read_nearest(expansion, places, count, err) < 0 ||
	    (words_count && read_best_sections(expansion, places, count, err) < 0))
		return error_result(err);
	if (record->has_score)
		score_places(places, count, expansion->list->farthest);
	count = drop_overlaps(places, drop_unread(places, count));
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

/* Whether enough places score as well as this record, so that it and all after it are not needed.
 */
static bool is_outranked(const struct expansion *expansion, const struct hit *record)
{
	const struct place *places = (const struct place *)expansion->places.data;
	size_t count = expansion->places.size / sizeof(*places);
	size_t better = 0;

	if (!record->has_score || count < expansion->query->k)
		return false;
	for (size_t i = 0; i < count; i++)
		better += places[i].hit.score >= record->score;
	return better >= expansion->query->offset &&
	       better - expansion->query->offset >= expansion->query->k;
}

int hit_list_expand(struct hit_list *list, const struct query *query, enum space space,
		    const struct cancel *cancel, struct error *err)
{
	CLEANUP(expansion_finish)
	struct expansion expansion = {query, space, list,
				      .analyzer.language = list->words->language};

	for (size_t i = 0; i < list->count && !is_outranked(&expansion, &list->hits[i]); i++) {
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
