/*
 * The cache keeps all the rows in the order of their ids, and of insertion, so a plain page is read
 * from there. Any other listing is put in order once and, unless it is of given ids, remembered for
 * its next page.
 */
#include "store/local/search/listing.h"

#include "store/local/search/selection.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* With fewer matches than one row in so many, sorting them beats going through all the ids. */
#define ROWS_PER_SORTED_MATCH 64

static bool is_by_insertion(const struct query *query)
{
	return query->by_insertion && !query->order_by.data;
}

unsigned listing_cache_parts(const struct query *query)
{
	unsigned by_id = query->ids ? 0 : CACHE_ID_ORDER;

	return (is_by_insertion(query) ? CACHE_INSERTION_ORDER : by_id) |
	       (query->order_by.data ? CACHE_VALUES : 0);
}

static const struct sorted_list *order_of(const struct search_cache *cache,
					  const struct query *query)
{
	return is_by_insertion(query) ? &cache->insertion_order : &cache->id_order;
}

static int compare_ids(const void *a, const void *b, void *context)
{
	const struct rows *rows = &((const struct search_cache *)context)->rows;

	return span_compare(row_id(rows, *(const uint32_t *)a), row_id(rows, *(const uint32_t *)b));
}

static int compare_sequences(const void *a, const void *b, void *context)
{
	const int64_t *sequences = ((const struct search_cache *)context)->sequences;
	int64_t first = sequences[*(const uint32_t *)a], second = sequences[*(const uint32_t *)b];

	return (first > second) - (first < second);
}

/* Fills `rows` with the `count` rows of the selection, by id or by insertion. */
static void list_in_order(struct search_cache *cache, const struct query *query,
			  const struct selection *selection, uint32_t *rows, size_t count)
{
	struct sorted_place place = {0};
	uint32_t row = 0;

	if (query->ids || count * ROWS_PER_SORTED_MATCH < cache->rows.filled_count) {
		for (size_t i = 0; i < count; i++)
			rows[i] = bitmap_next(selection->bits, selection->words,
					      i ? rows[i - 1] + 1 : 0);
		qsort_r(rows, count, sizeof(*rows),
			is_by_insertion(query) ? compare_sequences : compare_ids, cache);
		return;
	}
	for (size_t i = 0; i < count && sorted_list_next(order_of(cache, query), &place, &row);)
		if (bitmap_has(selection->bits, row))
			rows[i++] = row;
}

/* The ranks of a key's values in ascending order. Values that tie have one rank. */
struct ranking {
	uint32_t *ranks; /* by the number of the value */
	uint32_t count;
	uint32_t first[VALUE_NONE + 1], last[VALUE_NONE + 1]; /* of each class of value */
};

static void rank_values(const struct value_index *index, uint32_t key, struct ranking *ranking)
{
	struct sorted_place place = value_index_seek_value(index, key, NULL);
	const struct metadata_value *previous = NULL;
	uint32_t number;

	while (sorted_list_next(&index->value_order, &place, &number) &&
	       value_index_value(index, number)->key == key) {
		const struct metadata_value *value = &value_index_value(index, number)->value;

		if (!previous || value_class(previous) != value_class(value))
			ranking->first[value_class(value)] = ranking->count;
		if (!previous || value_compare(previous, value) != 0)
			ranking->count++;
		ranking->ranks[number] = ranking->last[value_class(value)] = ranking->count - 1;
		previous = value;
	}
}

static uint32_t rank_row(const struct value_index *index, uint32_t key,
			 const struct ranking *ranking, bool descending, uint32_t row)
{
	uint32_t number = value_index_get(index, row, key);

	if (number == NO_NUMBER || value_index_value(index, number)->is_in_array)
		return ranking->count;

	enum value_type class = value_class(&value_index_value(index, number)->value);
	return descending ? ranking->first[class] + ranking->last[class] - ranking->ranks[number]
			  : ranking->ranks[number];
}

static void reverse(uint32_t *rows, size_t count)
{
	for (size_t i = 0; i < count / 2; i++) {
		uint32_t row = rows[i];

		rows[i] = rows[count - 1 - i];
		rows[count - 1 - i] = row;
	}
}

/* A counting sort, which keeps rows that tie in the order that they have. */
static int sort_by_key(const struct value_index *index, const struct query *query, uint32_t *rows,
		       size_t count, struct error *err)
{
	uint32_t key = value_index_find_key(index, query->order_by);

	if (key == NO_NUMBER && query->descending && span_equal(query->order_by, span_of("#id")))
		reverse(rows, count);
	if (key == NO_NUMBER || count == 0)
		return 0;

	/* One more for empty arrays, one for the rows that come last, and one for the end. */
	size_t rank_count = (size_t)value_index_key(index, key)->distinct_values + 3;
	CLEANUP(free_pointer) uint32_t *value_ranks = calloc(index->values.count, sizeof(uint32_t));
	CLEANUP(free_pointer) uint32_t *starts = calloc(rank_count, sizeof(uint32_t));
	CLEANUP(free_pointer) struct {
		uint32_t row, rank;
	} *ranked = calloc(count, sizeof(*ranked));
	if (!value_ranks || !starts || !ranked)
		return error_nomem(err);

	struct ranking ranking = {.ranks = value_ranks};
	rank_values(index, key, &ranking);
	for (size_t i = 0; i < count; i++) {
		ranked[i].row = rows[i];
		ranked[i].rank = rank_row(index, key, &ranking, query->descending, rows[i]);
		starts[ranked[i].rank + 1]++;
	}
	for (size_t rank = 1; rank < rank_count; rank++)
		starts[rank] += starts[rank - 1];
	for (size_t i = 0; i < count; i++)
		rows[starts[ranked[i].rank]++] = ranked[i].row;
	return 0;
}

/* Sets *listing to all the rows of the query, in order. */
static int get_listing(struct view *view, const struct query *query, struct memo_result **listing,
		       const struct cancel *cancel, struct error *err)
{
	const char *purpose = query->by_insertion ? "by insertion" : "by id";

	if (query->order_by.data)
		purpose = query->descending ? "down" : "up";

	struct memo_key key = memo_key_of(purpose, filter_digest(query->filter), query->order_by);
	*listing = query->ids ? NULL : view_recall(view, key);
	if (*listing)
		return 0;

	CLEANUP(selection_finish) struct selection selection = {0};
	int rc = selection_make(&selection, view, scope_criteria(query_scope(query)), cancel, err);
	if (rc < 0)
		return rc;
	*listing =
		memo_result_create(bitmap_count(selection.bits, selection.words), sizeof(uint32_t));
	if (!*listing)
		return error_nomem(err);

	uint32_t *rows = (uint32_t *)(*listing)->items;
	list_in_order(view->cache, query, &selection, rows, (*listing)->count);
	if (query->order_by.data)
		rc = sort_by_key(&view->cache->values, query, rows, (*listing)->count, err);
	if (rc == 0 && !query->ids)
		view_remember(view, key, *listing);
	return rc;
}

int listing_find(struct view *view, const struct query *query, struct hnsw_hit **found,
		 size_t *count, const struct cancel *cancel, struct error *err)
{
	CLEANUP(memo_result_release) struct memo_result *listing = NULL;

	if (query->order_by.data || !scope_is_everything(query_scope(query))) {
		int rc = get_listing(view, query, &listing, cancel, err);

		if (rc < 0)
			return rc;
	}

	const struct sorted_list *order = order_of(view->cache, query);
	size_t total = listing ? listing->count : view->cache->rows.filled_count;
	size_t first = MIN(query->offset, total);
	size_t wanted = MIN(query->k, total - first);
	struct sorted_place place = sorted_list_seek(order, listing ? 0 : first);
	*found = calloc(wanted + 1, sizeof(**found));
	if (!*found)
		return error_nomem(err);
	for (size_t i = 0; i < wanted; i++) {
		uint32_t row = listing ? ((const uint32_t *)listing->items)[first + i] : 0;

		if (!listing)
			sorted_list_next(order, &place, &row);
		(*found)[i] = (struct hnsw_hit){.owner = row, .distance = NAN};
	}
	*count = wanted;
	return 0;
}
