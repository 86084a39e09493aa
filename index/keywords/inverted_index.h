/*
 * An index of texts by their terms, in memory, which ranks them by BM25. A text is known by its
 * owner: a number that the caller gives out densely, and may use again. The caller keeps changes
 * apart from searches, which may run beside each other.
 *
 * Scores depend only on the texts that are in it, and not on how they came to be there.
 */
#pragma once

#include "index/keywords/keyword_query.h"
#include "index/keywords/sections.h"

struct inverted_index;

int inverted_index_create(struct inverted_index **out, struct error *err);
void inverted_index_destroy(struct inverted_index *index);

/* The owner must have no text. After a failure, destroy the index. */
int inverted_index_add(struct inverted_index *index, uint32_t owner,
		       const struct counted_text *text, struct error *err);
/* Does nothing for an owner that has no text. */
void inverted_index_remove(struct inverted_index *index, uint32_t owner);
/* False if the owner has no text, or one with no word. */
bool inverted_index_has_words(const struct inverted_index *index, uint32_t owner);
size_t inverted_index_memory(const struct inverted_index *index);

struct keyword_hit {
	uint32_t owner;
	float score;
	struct range section; /* the best of its text */
};

struct keyword_search {
	size_t k;
	/* Whether an owner may be a hit. NULL allows all. */
	bool (*allows)(void *context, uint32_t owner);
	/* The order of owners whose scores are equal. */
	int (*compare)(void *context, uint32_t a, uint32_t b);
	void *context;
};

/*
 * Puts the best k texts that have any of the terms in `hits`, best first, and returns how many they
 * are. It sets the terms' rarities. Phrases are left to `allows`.
 */
int inverted_index_search(const struct inverted_index *index, struct keyword_query *query,
			  const struct keyword_search *search, struct keyword_hit *hits,
			  struct error *err);

/*
 * Appends the range of each section of a text that has any of the terms, best first. `*scores`
 * starts as NULL, serves further texts while the index stays the same, and is the caller's to free.
 */
int inverted_index_list_sections(const struct inverted_index *index, struct keyword_query *query,
				 float **scores, uint32_t owner, struct buffer *out,
				 struct error *err);

/* Clears, in a bitmap of all the owners, those whose texts lack a word of the query's phrases. */
int inverted_index_narrow(const struct inverted_index *index, const struct keyword_query *query,
			  uint64_t *owners, size_t words, struct error *err);
