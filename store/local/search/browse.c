/*
 * The value index has the counts for all the records, in ascending order, so those are read
 * straight from it. Any other scope or order gets a tally, which is remembered until the next write
 * unless the scope has ids.
 */
#include "store/local/search/browse.h"

#include "store/local/search/selection.h"

#include <stdlib.h>
#include <sys/param.h>

/* How often it starts again because the cache was replaced under it. */
#define TRIES 3

struct key_tally {
	uint32_t number;
	struct key_counts counts;
};

struct value_tally {
	uint32_t number; /* the first of the values that tie */
	uint32_t rows;
};

int local_count(struct collection *collection, struct record_scope scope, uint64_t *out,
		const struct cancel *cancel, struct error *err)
{
	struct local_collection *local = local_collection_of(collection);
	int rc = -ESTALE;

	if (scope_is_everything(scope)) {
		*out = collection_get_counts(local).records;
		return collection_check_present(local, err);
	}
	for (int tries = 0; rc == -ESTALE && tries < TRIES; tries++) {
		CLEANUP(view_finish) struct view view = {0};
		CLEANUP(selection_finish) struct selection selection = {0};

		rc = view_open(&view, local, scope_cache_parts(scope), cancel, err);
		if (rc == 0)
			rc = selection_make(&selection, &view, scope_criteria(scope), cancel, err);
		if (rc == 0)
			*out = bitmap_count(selection.bits, selection.words);
	}
	return rc;
}

/* Tallies */

static struct memo_result *tally_keys(const struct value_index *index,
				      const struct selection *selection)
{
	CLEANUP(free_pointer)
	struct key_counts *counts = calloc((size_t)index->keys.count + 1, sizeof(*counts));
	struct memo_result *tally =
		counts ? memo_result_create(index->keys.count, sizeof(struct key_tally)) : NULL;

	if (!tally)
		return NULL;
	for (uint32_t row = bitmap_next(selection->bits, selection->words, 0); row != NO_ROW;
	     row = bitmap_next(selection->bits, selection->words, row + 1)) {
		const struct row_values *values = value_index_row(index, row);
		uint32_t last_key = NO_NUMBER;

		for (uint32_t i = 0; i < values->count; i++) {
			const struct held_value *held =
				value_index_value(index, values->numbers[i]);

			if (held->key != last_key)
				key_counts_add(&counts[held->key], held, 1);
			last_key = held->key;
		}
	}

	struct key_tally *items = (struct key_tally *)tally->items;
	struct sorted_place place = {0};
	uint32_t number;
	for (tally->count = 0; sorted_list_next(&index->key_order, &place, &number);)
		if (counts[number].rows)
			items[tally->count++] = (struct key_tally){number, counts[number]};
	return tally;
}

/*
 * Reads the next distinct value of a key that some row has, and moves past those that tie with it.
 * `rows` has the counts by the number of the value, or is NULL for the index's own.
 */
static bool next_value(const struct value_index *index, uint32_t key, const uint32_t *rows,
		       struct sorted_place *place, struct value_tally *out)
{
	struct sorted_place next = *place;
	uint32_t number;

	*out = (struct value_tally){0};
	for (; sorted_list_next(&index->value_order, &next, &number); *place = next) {
		const struct held_value *held = value_index_value(index, number);

		if (held->key != key || held->value.type == VALUE_NONE)
			break;
		if (out->rows == 0)
			out->number = number;
		else if (value_compare(&value_index_value(index, out->number)->value,
				       &held->value) != 0)
			break;
		out->rows += rows ? rows[number] : held->rows;
	}
	return out->rows > 0;
}

static int compare_descending(const void *a, const void *b, void *index)
{
	const struct metadata_value *first =
		&value_index_value(index, ((const struct value_tally *)a)->number)->value;
	const struct metadata_value *second =
		&value_index_value(index, ((const struct value_tally *)b)->number)->value;

	return value_class(first) == value_class(second) ? value_compare(second, first)
							 : value_compare(first, second);
}

static int compare_commonest(const void *a, const void *b, void *index)
{
	const struct value_tally *first = a, *second = b;

	if (first->rows != second->rows)
		return first->rows > second->rows ? -1 : 1;
	return value_compare(&value_index_value(index, first->number)->value,
			     &value_index_value(index, second->number)->value);
}

/* The selection has no bits if the scope is everything. */
static struct memo_result *tally_values(struct value_index *index, const struct browse *browse,
					const struct selection *selection)
{
	uint32_t key = value_index_find_key(index, browse->key);

	if (key == NO_NUMBER)
		return memo_result_create(0, sizeof(struct value_tally));

	CLEANUP(free_pointer)
	uint32_t *rows = selection->bits ? calloc(index->values.count, sizeof(*rows)) : NULL;
	if (selection->bits && !rows)
		return NULL;
	for (uint32_t row = bitmap_next(selection->bits, selection->words, 0);
	     rows && row != NO_ROW; row = bitmap_next(selection->bits, selection->words, row + 1)) {
		const struct row_values *values = value_index_row(index, row);

		for (uint32_t i = 0; i < values->count; i++)
			rows[values->numbers[i]]++;
	}

	struct memo_result *tally = memo_result_create(value_index_key(index, key)->distinct_values,
						       sizeof(struct value_tally));
	if (!tally)
		return NULL;

	struct value_tally *items = (struct value_tally *)tally->items;
	struct sorted_place place = value_index_seek_value(index, key, NULL);
	struct value_tally item;
	for (tally->count = 0; next_value(index, key, rows, &place, &item);)
		items[tally->count++] = item;
	if (browse->order != BROWSE_ASCENDING)
		qsort_r(items, tally->count, sizeof(*items),
			browse->order == BROWSE_COMMONEST ? compare_commonest : compare_descending,
			index);
	return tally;
}

static int get_tally(struct view *view, const struct browse *browse, struct memo_result **tally,
		     const struct cancel *cancel, struct error *err)
{
	static const char *const purposes[] = {[BROWSE_ASCENDING] = "ascending",
					       [BROWSE_DESCENDING] = "descending",
					       [BROWSE_COMMONEST] = "commonest"};
	struct memo_key key = memo_key_of(browse->key.data ? purposes[browse->order] : "keys",
					  filter_digest(browse->scope.filter), browse->key);
	struct value_index *index = &view->cache->values;
	CLEANUP(selection_finish) struct selection selection = {0};

	*tally = browse->scope.ids ? NULL : view_recall(view, key);
	if (*tally)
		return 0;
	if (!scope_is_everything(browse->scope)) {
		int rc = selection_make(&selection, view, scope_criteria(browse->scope), cancel,
					err);

		if (rc < 0)
			return rc;
	}
	/* Tallying can take a while, and a reader would hold up erasure. */
	view_close_reader(view);
	*tally = browse->key.data ? tally_values(index, browse, &selection)
				  : tally_keys(index, &selection);
	if (!*tally)
		return error_nomem(err);
	(*tally)->matches = selection.bits ? bitmap_count(selection.bits, selection.words)
					   : view->cache->rows.filled_count;
	if (!browse->scope.ids)
		view_remember(view, key, *tally);
	return 0;
}

/* Pages */

static void add_key(struct browse_page *page, const struct value_index *index, struct key_tally key)
{
	struct browse_item *item = &page->items[page->count++];

	item->text = arena_copy(&page->memory, value_index_key(index, key.number)->name);
	item->records = key.counts.rows;
	item->arrays = key.counts.arrays;
	for (size_t type = 0; type < VALUE_TYPES; type++)
		item->by_type[type] = key.counts.by_type[type];
}

static void add_value(struct browse_page *page, const struct value_index *index,
		      struct value_tally value, struct buffer *scratch)
{
	buffer_truncate(scratch, 0);
	value_print(&value_index_value(index, value.number)->value, scratch);
	page->items[page->count++] = (struct browse_item){
		arena_copy(&page->memory, buffer_span(scratch)), .records = value.rows};
}

/* Makes room for the page's items, once its total is set. */
static int allocate_items(struct browse_page *page, const struct browse *browse, struct error *err)
{
	page->items = calloc(MIN(page->total, browse->limit) + 1, sizeof(*page->items));
	return page->items ? 0 : error_nomem(err);
}

/* `from` is the browse's, parsed; or NULL. */
static int page_from_index(const struct value_index *index, const struct browse *browse,
			   const struct metadata_value *from, struct browse_page *page,
			   struct buffer *scratch, struct error *err)
{
	uint32_t key = browse->key.data ? value_index_find_key(index, browse->key) : NO_NUMBER;
	size_t skipped = 0;

	if (!browse->key.data)
		page->total = index->keys.count - index->keys.free_count;
	else if (key != NO_NUMBER)
		page->total = value_index_key(index, key)->distinct_values;

	int rc = allocate_items(page, browse, err);
	if (rc < 0 || page->total == 0)
		return rc;
	if (browse->key.data) {
		struct sorted_place place = value_index_seek_value(index, key, from);
		struct value_tally value;

		while (page->count < browse->limit && next_value(index, key, NULL, &place, &value))
			if (skipped++ >= browse->offset)
				add_value(page, index, value, scratch);
		return 0;
	}

	struct sorted_place place = value_index_seek_key(index, browse->from);
	while (page->count < browse->limit && sorted_list_next(&index->key_order, &place, &key))
		if (skipped++ >= browse->offset)
			add_key(page, index,
				(struct key_tally){key, value_index_key(index, key)->counts});
	return 0;
}

static int page_from_tally(const struct value_index *index, const struct memo_result *tally,
			   const struct browse *browse, const struct metadata_value *from,
			   struct browse_page *page, struct buffer *scratch, struct error *err)
{
	const struct key_tally *keys = (const struct key_tally *)tally->items;
	const struct value_tally *values = (const struct value_tally *)tally->items;
	size_t first = 0;

	for (size_t end = browse->from.data ? tally->count : 0; first < end;) {
		size_t middle = (first + end) / 2;
		int order = from ? value_compare(
					   &value_index_value(index, values[middle].number)->value,
					   from)
				 : span_compare(value_index_key(index, keys[middle].number)->name,
						browse->from);

		if (order < 0)
			first = middle + 1;
		else
			end = middle;
	}
	page->total = tally->count;

	int rc = allocate_items(page, browse, err);
	for (size_t i = first + MIN(browse->offset, tally->count);
	     rc == 0 && i < tally->count && page->count < browse->limit; i++) {
		if (browse->key.data)
			add_value(page, index, values[i], scratch);
		else
			add_key(page, index, keys[i]);
	}
	return rc;
}

static int browse_once(struct local_collection *collection, const struct browse *browse,
		       const struct metadata_value *from, struct browse_page *page,
		       const struct cancel *cancel, struct error *err)
{
	CLEANUP(view_finish) struct view view = {0};
	CLEANUP(memo_result_release) struct memo_result *tally = NULL;
	CLEANUP(buffer_finish) struct buffer scratch = {0};
	int rc = view_open(&view, collection, CACHE_VALUES | scope_cache_parts(browse->scope),
			   cancel, err);

	if (rc == 0 && (!scope_is_everything(browse->scope) || browse->order != BROWSE_ASCENDING))
		rc = get_tally(&view, browse, &tally, cancel, err);
	if (rc < 0)
		return rc;
	view_close_reader(&view);

	const struct value_index *index = &view.cache->values;
	page->matches = tally ? tally->matches : view.cache->rows.filled_count;
	rc = tally ? page_from_tally(index, tally, browse, from, page, &scratch, err)
		   : page_from_index(index, browse, from, page, &scratch, err);
	return rc == 0 && (scratch.failed || page->memory.failed) ? error_nomem(err) : rc;
}

int local_browse(struct collection *collection, const struct browse *browse,
		 struct browse_page *page, const struct cancel *cancel, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer scratch = {0};
	bool starts_at_value = browse->key.data && browse->from.data;
	struct metadata_value from;
	int rc = starts_at_value ? value_parse(browse->from, &scratch, &from, err) : 0;

	if (rc < 0)
		return rc;
	rc = -ESTALE;
	for (int tries = 0; rc == -ESTALE && tries < TRIES; tries++)
		rc = browse_once(local_collection_of(collection), browse,
				 starts_at_value ? &from : NULL, page, cancel, err);
	return rc;
}
