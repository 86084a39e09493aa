/*
 * A long text is indexed as several sections, and ranks by its best. Were it one, a few lines about
 * something else would count for nothing. Sections follow one another, and split no word.
 */
#pragma once

#include "index/keywords/analyzer.h"

#define SECTION_BYTES ((size_t)4096)

/*
 * Where the piece of a text that starts at `start` ends: at the best break that leaves it between
 * half of `most` bytes and all of them, or after a word that is longer.
 */
size_t section_end(struct span text, size_t start, size_t most);

struct term_count {
	uint64_t term;
	uint32_t count;
};

struct counted_section {
	struct range at;
	uint32_t words; /* at least 1 */
	uint32_t terms; /* how many of the text's `counts` are this section's */
};

/* What an index takes of a text. Starts as {0}. */
struct counted_text {
	struct buffer sections; /* of struct counted_section */
	struct buffer counts;	/* of struct term_count */
	struct buffer slots;	/* for counting */
};

/* Replaces what `out` held. */
int text_count_terms(struct analyzer *analyzer, struct span text, struct counted_text *out,
		     struct error *err);
void counted_text_finish(struct counted_text *counted);
