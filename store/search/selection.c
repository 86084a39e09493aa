#include "store/search/selection.h"

#include <stdlib.h>

/* After this many rounds of catching up with writers, they wait. */
#define ROUNDS_WITH_PAUSES 4

uint32_t bitmap_next(const uint64_t *bits, size_t words, uint32_t row)
{
	for (size_t word = row / 64; word < words; word++) {
		uint64_t rest = word == row / 64 ? bits[word] & UINT64_MAX << row % 64 : bits[word];

		if (rest)
			return (uint32_t)(word * 64) + (uint32_t)__builtin_ctzll(rest);
	}
	return NO_ROW;
}

size_t bitmap_count(const uint64_t *bits, size_t words)
{
	size_t count = 0;

	for (size_t word = 0; word < words; word++)
		count += (size_t)__builtin_popcountll(bits[word]);
	return count;
}

void selection_finish(struct selection *selection)
{
	free(selection->bits);
	*selection = (struct selection){0};
}

static int grow(struct selection *selection, size_t words, struct error *err)
{
	uint64_t *bits = reallocarray(selection->bits, words + 1, sizeof(*bits));

	if (!bits)
		return error_nomem(err);
	memset(bits + selection->words, 0, (words - selection->words) * sizeof(*bits));
	*selection = (struct selection){bits, words};
	return 0;
}

static int match_row(struct view *view, const struct filter *filter, uint32_t row,
		     struct error *err)
{
	const struct row *item = &view->cache->rows.items[row];

	if (!row_is_filled(&view->cache->rows, row))
		return 0;

	CLEANUP(record_text_finish) struct record_text text = {0};
	int rc =
		record_text_read(&text, view->reader.db, item->key, row_id(&view->cache->rows, row),
				 LOAD_METADATA | LOAD_DOCUMENT, err);
	return rc < 0 ? rc : filter_match(filter, text.metadata, text.document, err);
}

/* Settles the unsure rows from their stored records. Returns 1 if it paused. */
static int settle(struct selection *selection, const struct selection *unsure, struct view *view,
		  const struct filter *filter, bool may_pause, const struct cancel *cancel,
		  struct error *err)
{
	int paused = 0;

	for (uint32_t row = 0; (row = bitmap_next(unsure->bits, unsure->words, row)) != NO_ROW;
	     row++) {
		int rc = match_row(view, filter, row, err);

		if (rc > 0)
			selection->bits[row / 64] |= (uint64_t)1 << row % 64;
		if (rc < 0 || (may_pause && (rc = view_pause(view, cancel, err)) < 0))
			return rc;
		paused |= may_pause && rc;
	}
	return paused;
}

/* Forgets the rows that went or changed after `position`, and makes the changed ones unsure. */
static void doubt_changes(struct selection *selection, struct selection *unsure,
			  const struct rows *rows, uint64_t position)
{
	memset(unsure->bits, 0, unsure->words * sizeof(uint64_t));
	for (uint32_t row = 0; row < rows->count; row++)
		if (rows->items[row].version > position)
			unsure->bits[row / 64] |= (uint64_t)1 << row % 64;
	for (size_t word = 0; word < selection->words; word++)
		selection->bits[word] &= rows->filled[word] & ~unsure->bits[word];
}

int selection_make(struct selection *selection, struct view *view, const struct filter *filter,
		   const struct cancel *cancel, struct error *err)
{
	CLEANUP(selection_finish) struct selection unsure = {0};
	const struct rows *rows = &view->cache->rows;
	uint64_t position = 0;
	int rc = 1;

	for (int round = 0; rc > 0; round++) {
		if ((rc = grow(selection, rows_words(rows), err)) < 0 ||
		    (rc = grow(&unsure, rows_words(rows), err)) < 0 || rows->count == 0)
			return rc;
		if (round > 0)
			doubt_changes(selection, &unsure, rows, position);
		else if ((rc = facets_select(view->cache->facets, filter, rows->filled,
					     selection->words, selection->bits, unsure.bits, err)) <
			 0)
			return rc;
		position = view->collection->tally.log_last;
		rc = settle(selection, &unsure, view, filter, round < ROUNDS_WITH_PAUSES, cancel,
			    err);
	}
	return rc;
}
