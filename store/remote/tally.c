#include "store/remote/tally.h"

#include <stdlib.h>
#include <sys/param.h>
#include <uthash.h>

struct tally_row {
	struct metadata_value value; /* a key is held as a string */
	struct browse_item item;
	uint64_t last_match; /* that counted, so that an array's repeated member counts once */
	UT_hash_handle hh;
};

/* Counts the current record for a value. NULL if memory is short. */
static struct tally_row *count_value(struct tally *tally, struct metadata_value value)
{
	struct buffer *key = &tally->key;
	struct tally_row *row;

	/* Values that a filter takes to be equal have the same key. */
	buffer_truncate(key, 0);
	buffer_add(key, &value.kind, sizeof(value.kind));
	if (value.kind == SCALAR_STRING)
		buffer_add_span(key, value.text);
	else
		buffer_add(key, &value.rank, sizeof(value.rank));
	if (key->failed)
		return NULL;
	HASH_FIND(hh, tally->by_key, key->data, key->size, row);
	if (!row) {
		struct span kept = arena_copy(&tally->memory, buffer_span(key));

		value.text = arena_copy(&tally->memory, value.text);
		row = arena_allocate(&tally->memory, sizeof(*row));
		buffer_add(&tally->rows, (const void *)&row, sizeof(struct tally_row *));
		if (tally->memory.failed || tally->rows.failed)
			return NULL;
		*row = (struct tally_row){.value = value};
		HASH_ADD_KEYPTR(hh, tally->by_key, kept.data, kept.size, row);
	}
	row->item.records += row->last_match != tally->matches;
	row->last_match = tally->matches;
	return row->hh.tbl ? row : NULL;
}

static int count_key(struct tally *tally, struct span key, struct span json, struct error *err)
{
	struct cursor members = cursor_of(json);
	bool is_array = cursor_accept(&members, '[');
	struct metadata_value value;

	if (value_parse(key, &tally->scratch, &value, err) < 0)
		return error_result(err);

	struct tally_row *row = count_value(tally, value);
	if (!row)
		return error_nomem(err);
	row->item.arrays += is_array;
	if (is_array && !cursor_next(&members))
		return 0;
	if (value_parse(cursor_take(&members), &tally->scratch, &value, err) < 0)
		return error_result(err);
	row->item.by_type[value.type]++;
	return 0;
}

static int count_members(struct tally *tally, struct span json, struct error *err)
{
	struct cursor members = cursor_of(json);

	for (cursor_accept(&members, '['); cursor_next(&members);) {
		struct metadata_value value;

		if (value_parse(cursor_take(&members), &tally->scratch, &value, err) < 0)
			return error_result(err);
		if (!count_value(tally, value))
			return error_nomem(err);
	}
	return 0;
}

int metadata_find_value(struct span metadata, struct span key, struct span *out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer scratch = {0};
	struct cursor cursor = cursor_of(metadata);

	for (cursor_accept(&cursor, '{'); cursor_next(&cursor);) {
		struct span name;

		if (scalar_string_bytes(cursor_take_key(&cursor), &scratch, &name, err) < 0)
			return error_result(err);
		*out = cursor_take(&cursor);
		if (span_compare(name, key) == 0)
			return 0;
	}
	*out = (struct span){0};
	return 0;
}

int tally_add(struct tally *tally, struct span metadata, struct error *err)
{
	struct cursor cursor = cursor_of(metadata);
	struct span value;
	int rc = 0;

	tally->matches++;
	if (tally->browse->key.data) {
		rc = metadata_find_value(metadata, tally->browse->key, &value, err);
		return rc < 0 || !value.data ? rc : count_members(tally, value, err);
	}
	for (cursor_accept(&cursor, '{'); rc == 0 && cursor_next(&cursor);) {
		struct span key = cursor_take_key(&cursor);

		rc = count_key(tally, key, cursor_take(&cursor), err);
	}
	return rc;
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct tally_row *first = *(const struct tally_row *const *)a;
	const struct tally_row *second = *(const struct tally_row *const *)b;
	enum browse_order order = ((const struct browse *)context)->order;

	if (order == BROWSE_COMMONEST && first->item.records != second->item.records)
		return first->item.records > second->item.records ? -1 : 1;
	if (order == BROWSE_DESCENDING && value_class(&first->value) == value_class(&second->value))
		return value_compare(&second->value, &first->value);
	return value_compare(&first->value, &second->value);
}

int tally_fill_page(struct tally *tally, struct browse_page *page, struct error *err)
{
	const struct browse *browse = tally->browse;
	struct tally_row **rows = (struct tally_row **)tally->rows.data;
	size_t count = tally->rows.size / sizeof(struct tally_row *);
	struct metadata_value from = {VALUE_STRING, SCALAR_STRING, .text = browse->from};
	size_t first = 0;

	page->matches = tally->matches;
	page->total = count;
	if (count)
		qsort_r((void *)rows, count, sizeof(struct tally_row *), compare_rows,
			(void *)browse);
	if (browse->from.data && browse->key.data &&
	    value_parse(browse->from, &tally->scratch, &from, err) < 0)
		return error_result(err);
	while (browse->from.data && first < count && value_compare(&rows[first]->value, &from) < 0)
		first++;
	first += MIN(browse->offset, count - first);
	count = MIN(browse->limit, count - first);
	page->items = calloc(count + 1, sizeof(*page->items));
	if (!page->items)
		return error_nomem(err);
	for (; page->count < count; page->count++) {
		const struct tally_row *row = rows[first + page->count];

		buffer_truncate(&tally->scratch, 0);
		if (browse->key.data)
			value_print(&row->value, &tally->scratch);
		page->items[page->count] = row->item;
		page->items[page->count].text =
			arena_copy(&page->memory, browse->key.data ? buffer_span(&tally->scratch)
								   : row->value.text);
	}
	return page->memory.failed ? error_nomem(err) : buffer_check(&tally->scratch, err);
}

void tally_finish(struct tally *tally)
{
	HASH_CLEAR(hh, tally->by_key);
	buffer_finish(&tally->key);
	buffer_finish(&tally->rows);
	buffer_finish(&tally->scratch);
	arena_finish(&tally->memory);
}
