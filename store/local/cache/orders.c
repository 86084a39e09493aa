#include "store/local/cache/orders.h"

#include "store/local/sql/records.h"

#include <stdlib.h>

struct wanted_row {
	const struct search_cache *cache;
	uint32_t row;
};

static bool id_is_before(uint32_t row, const void *context)
{
	const struct wanted_row *wanted = context;
	const struct rows *rows = &wanted->cache->rows;
	int order = span_compare(row_id(rows, row), row_id(rows, wanted->row));

	return order ? order < 0 : row < wanted->row;
}

static bool sequence_is_before(uint32_t row, const void *context)
{
	const struct wanted_row *wanted = context;
	const int64_t *sequences = wanted->cache->sequences;

	return sequences[row] != sequences[wanted->row] ? sequences[row] < sequences[wanted->row]
							: row < wanted->row;
}

static struct sorted_place place_by_id(const struct search_cache *cache, uint32_t row)
{
	return sorted_list_find(&cache->id_order, id_is_before, &(struct wanted_row){cache, row});
}

static struct sorted_place place_by_insertion(const struct search_cache *cache, uint32_t row)
{
	return sorted_list_find(&cache->insertion_order, sequence_is_before,
				&(struct wanted_row){cache, row});
}

static int add_by_id(struct search_cache *cache, struct db *db, uint32_t row, struct error *err)
{
	return sorted_list_insert(&cache->id_order, place_by_id(cache, row), row, err);
}

static int add_by_insertion(struct search_cache *cache, struct db *db, uint32_t row,
			    struct error *err)
{
	const struct row *item = &cache->rows.items[row];

	if (row >= cache->sequence_capacity) {
		int64_t *sequences =
			reallocarray(cache->sequences, cache->rows.capacity, sizeof(*sequences));

		if (!sequences)
			return error_nomem(err);
		cache->sequences = sequences;
		cache->sequence_capacity = cache->rows.capacity;
	}

	CLEANUP(sql_finish) struct sql sql = record_select_header(db, item->key, item->version);
	int rc = sql_step(&sql, err);
	if (rc < 0)
		return rc;

	struct record_row stored = rc ? record_header_read(&sql) : (struct record_row){0};
	if (rc == 0 || stored.is_damaged)
		return record_damaged(row_id(&cache->rows, row), "row", err);
	cache->sequences[row] = stored.sequence;
	return sorted_list_insert(&cache->insertion_order, place_by_insertion(cache, row), row,
				  err);
}

static int add_values(struct search_cache *cache, struct db *db, uint32_t row, struct error *err)
{
	CLEANUP(record_text_finish) struct record_text text = {0};
	int rc = record_text_read(&text, db, cache->rows.items[row].key, row_id(&cache->rows, row),
				  PART_METADATA, err);

	return rc < 0 ? rc : value_index_add(&cache->values, row, text.metadata, err);
}

int orders_load_row(struct search_cache *cache, struct db *db, unsigned parts, struct error *err)
{
	uint32_t *loaded = &cache->value_rows;
	typeof(add_values) *add = add_values;

	assert(!cache_is_full(cache, parts & CACHE_ORDERS));
	if (!cache_is_full(cache, parts & CACHE_ID_ORDER)) {
		loaded = &cache->id_order_rows;
		add = add_by_id;
	} else if (!cache_is_full(cache, parts & CACHE_INSERTION_ORDER)) {
		loaded = &cache->insertion_order_rows;
		add = add_by_insertion;
	}
	if (*loaded == cache->rows.count) {
		*loaded = NO_ROW;
		return 0;
	}

	uint32_t row = (*loaded)++;
	return row_is_filled(&cache->rows, row) ? add(cache, db, row, err) : 0;
}

int orders_add_row(struct search_cache *cache, struct db *db, uint32_t row, struct error *err)
{
	int rc = row < cache->id_order_rows ? add_by_id(cache, db, row, err) : 0;

	if (rc == 0 && row < cache->insertion_order_rows)
		rc = add_by_insertion(cache, db, row, err);
	return rc == 0 && row < cache->value_rows ? add_values(cache, db, row, err) : rc;
}

void orders_remove_row(struct search_cache *cache, uint32_t row)
{
	if (row < cache->id_order_rows)
		sorted_list_remove(&cache->id_order, place_by_id(cache, row));
	if (row < cache->insertion_order_rows)
		sorted_list_remove(&cache->insertion_order, place_by_insertion(cache, row));
	value_index_remove(&cache->values, row);
}

int orders_update_row(struct search_cache *cache, struct db *db, uint32_t row, struct error *err)
{
	value_index_remove(&cache->values, row);
	return row < cache->value_rows ? add_values(cache, db, row, err) : 0;
}
