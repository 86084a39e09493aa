/* An ordered set of (term, row) pairs, for finding the rows of a term or of a range of terms. */
#pragma once

#include "index/base/bytes.h"

/* Ordered by field, then by value. */
struct term {
	uint64_t field, value;
};

struct postings_leaf;

/* Starts as {0}. */
struct postings {
	struct postings_leaf **leaves; /* in order; none is empty */
	size_t count, capacity;
};

void postings_finish(struct postings *postings);

/* Adding a pair that is there, or removing one that is not, does nothing. */
int postings_add(struct postings *postings, struct term term, uint32_t row, struct error *err);
void postings_remove(struct postings *postings, struct term term, uint32_t row);

/* Sets the bit of each row, within `words` words, that has a term from `low` to `high`. */
void postings_collect(const struct postings *postings, struct term low, struct term high,
		      uint64_t *rows, size_t words);
size_t postings_memory(const struct postings *postings);
