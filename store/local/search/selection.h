/* The rows of a view that a filter matches. */
#pragma once

#include "store/local/cache/view.h"

/* Starts as {0}. */
struct selection {
	uint64_t *bits;
	size_t words;
};

/* The view needs its facets. It may be paused meanwhile; the result is for how it ends up. */
int selection_make(struct selection *selection, struct view *view, const struct filter *filter,
		   const struct cancel *cancel, struct error *err);
void selection_finish(struct selection *selection);

/* The first set bit at or after `row`, or NO_ROW. */
uint32_t bitmap_next(const uint64_t *bits, size_t words, uint32_t row);
size_t bitmap_count(const uint64_t *bits, size_t words);
