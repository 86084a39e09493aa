/* The rows of a view that a filter, a set of ids and a query's phrases match. */
#pragma once

#include "store/local/cache/view.h"

/* Starts as {0}. */
struct selection {
	uint64_t *bits;
	size_t words;
};

/* Each may be NULL. The view needs its facets for the filter, and its keywords for the phrases. */
struct criteria {
	const struct filter *filter;
	const struct id_set *ids;
	const struct keyword_query *phrases;
};

static inline struct criteria scope_criteria(struct record_scope scope)
{
	return (struct criteria){.filter = scope.filter, .ids = scope.ids};
}

static inline bool scope_is_everything(struct record_scope scope)
{
	return !scope.filter && !scope.ids;
}

static inline unsigned scope_cache_parts(struct record_scope scope)
{
	return scope.filter ? CACHE_FACETS : 0;
}

/* The view may be paused meanwhile; the result is for how it ends up. */
int selection_make(struct selection *selection, struct view *view, struct criteria criteria,
		   const struct cancel *cancel, struct error *err);
void selection_finish(struct selection *selection);

static inline bool bitmap_has(const uint64_t *bits, uint32_t row)
{
	return bits[row / 64] >> row % 64 & 1;
}

/* The first set bit at or after `row`, or NO_ROW. */
uint32_t bitmap_next(const uint64_t *bits, size_t words, uint32_t row);
size_t bitmap_count(const uint64_t *bits, size_t words);
