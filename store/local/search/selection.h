/* The rows of a view that a filter and a query's phrases match. */
#pragma once

#include "store/local/cache/view.h"

/* Starts as {0}. */
struct selection {
	uint64_t *bits;
	size_t words;
};

/* Either may be NULL. The view needs its facets for the one, and its keywords for the other. */
struct criteria {
	const struct filter *filter;
	const struct keyword_query *phrases;
};

/* The view may be paused meanwhile; the result is for how it ends up. */
int selection_make(struct selection *selection, struct view *view, struct criteria criteria,
		   const struct cancel *cancel, struct error *err);
void selection_finish(struct selection *selection);

/* The first set bit at or after `row`, or NO_ROW. */
uint32_t bitmap_next(const uint64_t *bits, size_t words, uint32_t row);
size_t bitmap_count(const uint64_t *bits, size_t words);
