/*
 * Searching an inverted index. The sections are taken a window at a time: each term adds to the
 * scores of the window, which stay in the processor's cache, and then the best go to a heap.
 */
#include "index/keywords/postings.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#define K1 1.2F
#define B 0.75F
#define WINDOW 4096

/* For a section, a term scores base + gain * count / (count + saturation of that section). */
struct scorer {
	struct posting_cursor cursor;
	float gain, base;
};

struct ranking {
	const struct keyword_search *search;
	struct keyword_hit *heap; /* the worst is first */
	size_t count;
	float threshold;	   /* no lower score can get in */
	struct keyword_hit latest; /* the best section so far of the last owner seen */
};

static uint32_t count_live_sections(const struct inverted_index *index,
				    const struct posting_list *list)
{
	uint32_t count = 0;

	if (list && index->removed_words == 0)
		return list->count;
	for (struct posting_cursor cursor = posting_first(list); cursor.section != NO_SECTION;
	     posting_advance(&cursor))
		count += index->lengths[cursor.section] != 0;
	return count;
}

/* Makes a scorer for each term that some text has, and returns how many those are. */
static size_t prepare_scorers(const struct inverted_index *index, struct keyword_query *query,
			      struct scorer *scorers)
{
	float most_in_group = 0;    /* that its terms so far can give */
	float most_in_narrower = 0; /* the same, for those of earlier kinds */
	size_t count = 0;

	for (size_t i = 0; i < query->count; i++) {
		struct query_term *term = &query->terms[i];
		const struct posting_list *list = posting_list_find(index, term->term);
		double frequency = count_live_sections(index, list);

		if (i > 0 && term->group != query->terms[i - 1].group)
			most_in_group = most_in_narrower = 0;
		else if (i > 0 && term->kind != query->terms[i - 1].kind)
			most_in_narrower = most_in_group;
		term->rarity =
			(float)log1p((index->live_sections - frequency + 0.5) / (frequency + 0.5));
		term->is_absent = frequency == 0;
		if (term->is_absent)
			continue;
		scorers[count] = (struct scorer){
			.cursor = posting_first(list),
			.gain = term->weight * term->rarity * (K1 + 1),
			.base = term->outranks_parts ? most_in_narrower : 0,
		};
		most_in_group += scorers[count].gain + scorers[count].base;
		count++;
	}
	return count;
}

static float saturation_per_word(const struct inverted_index *index)
{
	return K1 * B * (float)index->live_sections / (float)index->live_words;
}

/* What the term gives the section at its cursor. */
static inline float score_posting(const struct scorer *scorer, const uint32_t *lengths,
				  float per_word)
{
	float times = (float)scorer->cursor.count;
	float saturation = K1 * (1 - B) + per_word * (float)lengths[scorer->cursor.section];

	return scorer->base + scorer->gain * times / (times + saturation);
}

static bool is_worse(const struct ranking *ranking, const struct keyword_hit *a,
		     const struct keyword_hit *b)
{
	if (a->score != b->score)
		return a->score < b->score;
	return ranking->search->compare(ranking->search->context, a->owner, b->owner) > 0;
}

/* Puts a hit in the place of the heap's worst. */
static void replace_worst(struct ranking *ranking, struct keyword_hit hit)
{
	struct keyword_hit *heap = ranking->heap;
	size_t at = 0;

	for (size_t child = 1; child < ranking->count; child = 2 * at + 1) {
		if (child + 1 < ranking->count && is_worse(ranking, &heap[child + 1], &heap[child]))
			child++;
		if (!is_worse(ranking, &heap[child], &hit))
			break;
		heap[at] = heap[child];
		at = child;
	}
	heap[at] = hit;
}

static void offer(struct ranking *ranking, struct keyword_hit hit)
{
	const struct keyword_search *search = ranking->search;
	struct keyword_hit *heap = ranking->heap;
	bool is_full = ranking->count == search->k;

	if (hit.owner == REMOVED || (is_full && !is_worse(ranking, &heap[0], &hit)) ||
	    (search->allows && !search->allows(search->context, hit.owner)))
		return;
	if (is_full) {
		replace_worst(ranking, hit);
	} else {
		size_t at = ranking->count++;

		for (; at > 0 && is_worse(ranking, &hit, &heap[(at - 1) / 2]); at = (at - 1) / 2)
			heap[at] = heap[(at - 1) / 2];
		heap[at] = hit;
	}
	if (ranking->count == search->k)
		ranking->threshold = heap[0].score;
}

/* Sections come in order, so an owner is offered once, when the next one's start. */
static void take_section(struct ranking *ranking, const struct section *section, float score)
{
	if (section->owner == ranking->latest.owner && score <= ranking->latest.score)
		return;
	if (section->owner != ranking->latest.owner)
		offer(ranking, ranking->latest);
	ranking->latest = (struct keyword_hit){section->owner, score, section->at};
}

static void rank_sections(const struct inverted_index *index, struct scorer *scorers, size_t count,
			  struct ranking *ranking)
{
	const float per_word = saturation_per_word(index);
	const uint32_t *lengths = index->lengths;
	float scores[WINDOW] = {0};
	uint64_t scored[WINDOW / 64] = {0};

	for (uint32_t start = 0, next; start != NO_SECTION; start = next) {
		next = NO_SECTION;
		for (size_t i = 0; i < count; i++) {
			struct scorer scorer = scorers[i];
			struct posting_cursor *cursor = &scorer.cursor;

			for (; cursor->section < start + WINDOW; posting_advance(cursor)) {
				uint32_t at = cursor->section - start;

				scores[at] += score_posting(&scorer, lengths, per_word);
				scored[at / 64] |= (uint64_t)1 << at % 64;
			}
			scorers[i].cursor = *cursor;
			next = MIN(next, cursor->section);
		}
		for (uint32_t word = 0; word < WINDOW / 64; word++) {
			for (uint64_t bits = scored[word]; bits; bits &= bits - 1) {
				uint32_t at = 64 * word + (uint32_t)__builtin_ctzll(bits);

				if (scores[at] >= ranking->threshold)
					take_section(ranking, &index->sections[start + at],
						     scores[at]);
				scores[at] = 0;
			}
			scored[word] = 0;
		}
	}
	offer(ranking, ranking->latest);
}

int inverted_index_search(const struct inverted_index *index, struct keyword_query *query,
			  const struct keyword_search *search, struct keyword_hit *hits,
			  struct error *err)
{
	CLEANUP(free_pointer) struct scorer *scorers = calloc(query->count + 1, sizeof(*scorers));
	struct ranking ranking = {.search = search, .heap = hits, .latest.owner = REMOVED};

	if (!scorers)
		return error_nomem(err);

	size_t count = prepare_scorers(index, query, scorers);
	if (count == 0 || search->k == 0)
		return 0;
	rank_sections(index, scorers, count, &ranking);

	int found = (int)ranking.count;
	while (ranking.count > 1) {
		struct keyword_hit worst = hits[0];

		replace_worst(&ranking, hits[--ranking.count]);
		hits[ranking.count] = worst;
	}
	return found;
}

/* A score for each section of the index, or NULL without memory. */
static float *score_all_sections(const struct inverted_index *index, struct keyword_query *query)
{
	CLEANUP(free_pointer) struct scorer *scorers = calloc(query->count + 1, sizeof(*scorers));
	float *scores = scorers ? calloc(index->section_end, sizeof(*scores)) : NULL;
	size_t count = scores ? prepare_scorers(index, query, scorers) : 0;
	const float per_word = saturation_per_word(index);

	for (struct scorer *scorer = scorers; count > 0; scorer++, count--)
		for (; scorer->cursor.section != NO_SECTION; posting_advance(&scorer->cursor))
			scores[scorer->cursor.section] +=
				score_posting(scorer, index->lengths, per_word);
	return scores;
}

static int compare_sections(const void *a, const void *b, void *scores)
{
	uint32_t left = *(const uint32_t *)a;
	uint32_t right = *(const uint32_t *)b;
	const float *of = scores;

	if (of[left] != of[right])
		return of[left] > of[right] ? -1 : 1;
	return (left > right) - (left < right);
}

int inverted_index_list_sections(const struct inverted_index *index, struct keyword_query *query,
				 float **scores, uint32_t owner, struct buffer *out,
				 struct error *err)
{
	CLEANUP(buffer_finish) struct buffer numbers = {0};

	if (!inverted_index_has_words(index, owner))
		return 0;
	if (!*scores)
		*scores = score_all_sections(index, query);
	if (!*scores)
		return error_nomem(err);
	for (uint32_t number = index->first_sections[owner];
	     number < index->section_end && index->sections[number].owner == owner; number++)
		if ((*scores)[number] > 0)
			buffer_add(&numbers, &number, sizeof(number));
	if (numbers.size == 0 || numbers.failed)
		return buffer_check(&numbers, err);

	uint32_t *order = (uint32_t *)numbers.data;
	size_t count = numbers.size / sizeof(*order);
	qsort_r(order, count, sizeof(*order), compare_sections, *scores);
	for (size_t i = 0; i < count; i++)
		buffer_add(out, &index->sections[order[i]].at, sizeof(struct range));
	return buffer_check(out, err);
}

int inverted_index_narrow(const struct inverted_index *index, const struct keyword_query *query,
			  uint64_t *owners, size_t words, struct error *err)
{
	CLEANUP(free_pointer) uint64_t *having = reallocarray(NULL, words + 1, sizeof(*having));
	const uint64_t *terms = (const uint64_t *)query->required.data;
	uint64_t any_left = 1;

	if (!having)
		return error_nomem(err);
	for (size_t i = 0; any_left && i < query->required.size / sizeof(*terms); i++) {
		memset(having, 0, words * sizeof(*having));
		for (struct posting_cursor cursor =
			     posting_first(posting_list_find(index, terms[i]));
		     cursor.section != NO_SECTION; posting_advance(&cursor)) {
			uint32_t owner = index->sections[cursor.section].owner;

			if (owner != REMOVED && owner / 64 < words)
				having[owner / 64] |= (uint64_t)1 << owner % 64;
		}
		any_left = 0;
		for (size_t word = 0; word < words; word++) {
			owners[word] &= having[word];
			any_left |= owners[word];
		}
	}
	return 0;
}
