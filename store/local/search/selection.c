#include "store/local/search/selection.h"

#include <stdlib.h>

/* After this many passes over the rows that writers changed meanwhile, writers have to wait. */
#define PASSES_WITH_PAUSES 4
#define IDS_PER_READER 4096
#define COPIED_BYTES_MAX ((size_t)256 << 10)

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

/* In a buffer of copies, each is followed by the record's id, metadata and document. */
struct text_copy {
	uint32_t row;
	bool has_metadata, has_document;
	size_t id_size, metadata_size, document_size;
};

static int mark_if_match(struct selection *selection, struct criteria criteria, uint32_t row,
			 struct span id, struct span metadata, struct span document,
			 struct error *err)
{
	int rc = filter_match(criteria.filter, id, metadata, document, err);

	if (rc > 0 && criteria.phrases)
		rc = phrases_match(criteria.phrases->phrases, criteria.phrases->phrase_count,
				   document, err);
	if (rc > 0)
		selection->bits[row / 64] |= (uint64_t)1 << row % 64;
	return rc;
}

static bool is_quick(struct criteria criteria, size_t size)
{
	return (!criteria.filter || filter_is_quick(criteria.filter, size)) &&
	       (!criteria.phrases || size < COPIED_BYTES_MAX);
}

/* Tries the criteria on a record if that is quick, and otherwise adds the record to `copies`. */
static int match_or_copy(struct selection *selection, struct view *view, struct criteria criteria,
			 uint32_t row, struct buffer *copies, struct error *err)
{
	CLEANUP(record_text_finish) struct record_text text = {0};
	const struct rows *rows = &view->cache->rows;

	if (!row_is_filled(rows, row))
		return 0;

	bool reads_document = criteria.phrases || filter_reads_documents(criteria.filter);
	int rc = record_text_read(&text, view->reader.db, rows->items[row].key, row_id(rows, row),
				  PART_METADATA | (reads_document ? PART_DOCUMENT : 0), err);
	if (rc < 0)
		return rc;
	if (is_quick(criteria, text.metadata.size + text.document.size))
		return mark_if_match(selection, criteria, row, row_id(rows, row), text.metadata,
				     text.document, err);

	struct text_copy copy = {row,
				 text.metadata.data,
				 text.document.data,
				 row_id(rows, row).size,
				 text.metadata.size,
				 text.document.size};
	buffer_add(copies, &copy, sizeof(copy));
	buffer_add_span(copies, row_id(rows, row));
	buffer_add_span(copies, text.metadata);
	buffer_add_span(copies, text.document);
	return buffer_check(copies, err);
}

/* This may take seconds, so it holds no reader, and if it may pause, no lock either. */
static int match_copies(struct selection *selection, struct view *view, struct criteria criteria,
			struct buffer *copies, bool may_pause, const struct cancel *cancel,
			struct error *err)
{
	struct local_collection *collection = view->collection;

	(may_pause ? view_leave : view_close_reader)(view);
	for (const char *next = copies->data; next < copies->data + copies->size;) {
		struct text_copy copy;

		memcpy(&copy, next, sizeof(copy));
		next += sizeof(copy);

		struct span id = {next, copy.id_size};
		next += copy.id_size;
		struct span metadata = {copy.has_metadata ? next : NULL, copy.metadata_size};
		next += copy.metadata_size;
		struct span document = {copy.has_document ? next : NULL, copy.document_size};
		next += copy.document_size;

		int rc = mark_if_match(selection, criteria, copy.row, id, metadata, document, err);
		if (rc < 0)
			return rc;
	}
	buffer_truncate(copies, 0);
	return may_pause ? view_return(view, collection, cancel, err)
			 : view_renew_reader(view, err);
}

/* Decides the unsure rows from their stored records. Returns 1 if writers came in meanwhile. */
static int match_unsure_rows(struct selection *selection, const struct selection *unsure,
			     struct view *view, struct criteria criteria, bool may_pause,
			     const struct cancel *cancel, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer copies = {0};
	uint64_t position = view->collection->counts.log_last;
	uint32_t row = bitmap_next(unsure->bits, unsure->words, 0);

	while (row != NO_ROW) {
		int rc = match_or_copy(selection, view, criteria, row, &copies, err);

		row = bitmap_next(unsure->bits, unsure->words, row + 1);
		if (rc >= 0 && copies.size && (copies.size >= COPIED_BYTES_MAX || row == NO_ROW))
			rc = match_copies(selection, view, criteria, &copies, may_pause, cancel,
					  err);
		else if (rc >= 0 && may_pause)
			rc = view_pause(view, cancel, err);
		if (rc < 0)
			return rc;
	}
	return view->collection->counts.log_last != position;
}

/* Forgets the rows that went or changed after `position`, and makes the changed ones unsure. */
static void recheck_changed_rows(struct selection *selection, struct selection *unsure,
				 const struct rows *rows, uint64_t position)
{
	memset(unsure->bits, 0, unsure->words * sizeof(uint64_t));
	for (uint32_t row = 0; row < rows->count; row++)
		if (rows->items[row].version > position)
			unsure->bits[row / 64] |= (uint64_t)1 << row % 64;
	for (size_t word = 0; word < selection->words; word++)
		selection->bits[word] &= rows->filled[word] & ~unsure->bits[word];
}

static struct memo_key matches_key(const struct filter *filter)
{
	return memo_key_of("matches", filter_digest(filter), (struct span){0});
}

/* Starts from what the filter matched last time, if that is known. Returns whether it is. */
static bool recall_matches(struct selection *selection, struct selection *unsure, struct view *view,
			   const struct filter *filter)
{
	CLEANUP(memo_result_release)
	struct memo_result *known = memo_find(&view->cache->memo, matches_key(filter));

	if (!known)
		return false;
	assert(known->count <= selection->words);
	memcpy(selection->bits, known->items, known->size);
	if (known->position != view->collection->counts.log_last)
		recheck_changed_rows(selection, unsure, &view->cache->rows, known->position);
	return true;
}

static void remember_matches(const struct selection *selection, struct view *view,
			     const struct filter *filter)
{
	CLEANUP(memo_result_release)
	struct memo_result *known = memo_result_create(selection->words, sizeof(uint64_t));

	if (!known)
		return;
	memcpy(known->items, selection->bits, known->size);
	view_remember(view, matches_key(filter), known);
}

static int select_by_indexes(struct selection *selection, struct selection *unsure,
			     struct view *view, struct criteria criteria, struct error *err)
{
	const struct rows *rows = &view->cache->rows;
	bool keeps_reader = is_quick(criteria, rows->count);
	int rc = 0;

	if (!keeps_reader)
		view_close_reader(view);
	if (!criteria.filter)
		memcpy(selection->bits, rows->filled, selection->words * sizeof(uint64_t));
	else if (!recall_matches(selection, unsure, view, criteria.filter))
		rc = facets_select(view->cache->facets, criteria.filter, rows, selection->bits,
				   unsure->bits, err);

	/* Only its text can tell that a record has a phrase, but most lack one of its words. */
	if (rc == 0 && criteria.phrases) {
		for (size_t word = 0; word < selection->words; word++) {
			unsure->bits[word] |= selection->bits[word];
			selection->bits[word] = 0;
		}
		rc = inverted_index_narrow(view->cache->keywords, criteria.phrases, unsure->bits,
					   unsure->words, err);
	}
	return rc < 0 || keeps_reader ? rc : view_renew_reader(view, err);
}

/* Takes the rows that have none of the ids out of both selections. */
static int narrow_to_ids(struct selection *selection, struct selection *unsure, struct view *view,
			 const struct id_set *ids, struct error *err)
{
	CLEANUP(selection_finish) struct selection named = {0};
	int rc = grow(&named, selection->words, err);

	for (size_t i = 0; rc >= 0 && i < ids->count; i++) {
		struct record_row stored;

		rc = collection_find_record(view->collection, view->reader.db, ids->ids[i], &stored,
					    err);
		if (rc > 0) {
			uint32_t row = rows_lookup(&view->cache->rows, stored.version);

			if (stored.is_damaged || row == NO_ROW)
				return record_damaged(ids->ids[i], "row", err);
			named.bits[row / 64] |= (uint64_t)1 << row % 64;
		}
		if (rc >= 0 && (i + 1) % IDS_PER_READER == 0)
			rc = view_renew_reader(view, err);
	}
	for (size_t word = 0; rc >= 0 && word < selection->words; word++) {
		selection->bits[word] &= named.bits[word];
		unsure->bits[word] &= named.bits[word];
	}
	return rc < 0 ? rc : 0;
}

int selection_make(struct selection *selection, struct view *view, struct criteria criteria,
		   const struct cancel *cancel, struct error *err)
{
	CLEANUP(selection_finish) struct selection unsure = {0};
	const struct rows *rows = &view->cache->rows;
	bool has_read_records = false;
	uint64_t position = 0;
	int rc = 1;

	for (int pass = 0; rc > 0; pass++) {
		rc = grow(selection, rows_words(rows), err);
		if (rc == 0)
			rc = grow(&unsure, rows_words(rows), err);
		if (rc < 0 || rows->count == 0)
			return rc;
		if (pass > 0)
			recheck_changed_rows(selection, &unsure, rows, position);
		else
			rc = select_by_indexes(selection, &unsure, view, criteria, err);
		if (rc == 0 && criteria.ids)
			rc = narrow_to_ids(selection, &unsure, view, criteria.ids, err);
		if (rc < 0)
			return rc;
		position = view->collection->counts.log_last;
		has_read_records |= bitmap_next(unsure.bits, unsure.words, 0) != NO_ROW;
		rc = match_unsure_rows(selection, &unsure, view, criteria,
				       pass < PASSES_WITH_PAUSES, cancel, err);
	}
	/* What the facets alone decide is quicker to decide again than to bring up to date. */
	if (rc == 0 && has_read_records && !criteria.ids && !criteria.phrases)
		remember_matches(selection, view, criteria.filter);
	return rc;
}
