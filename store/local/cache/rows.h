/*
 * The records of a loaded collection, numbered densely. The numbers are the owners of the index
 * and the rows of the facets. A row is found by its record's version.
 */
#pragma once

#include "index/base/bytes.h"

#define NO_ROW UINT32_MAX

struct row {
	uint64_t version; /* 0 in a free row */
	int64_t key;	  /* in a free row, the next free one */
	char id[13];	  /* the id if it fits, and otherwise the address of a copy */
	bool has_passages : 1, has_vectors : 1;
	uint16_t id_size; /* 0 until the row is filled */
};

/* Starts as {0}. */
struct rows {
	struct row *items;
	uint64_t *filled; /* a bit for each row */
	uint32_t count, capacity;
	uint32_t filled_count;
	uint32_t free_count, first_free;
	uint32_t *slots; /* an open-addressed table of row + 1, twice the capacity */
	size_t id_bytes; /* outside the rows */
};

void rows_finish(struct rows *rows);

uint32_t rows_lookup(const struct rows *rows, uint64_t version);
/* Gives a version this row, which must be past all the others. */
int rows_claim(struct rows *rows, uint32_t row, uint64_t version, struct error *err);
/* Gives a version some row: one past all the others, unless `reuse` allows a free one. */
int rows_add(struct rows *rows, uint64_t version, bool reuse, uint32_t *row, struct error *err);
int rows_fill(struct rows *rows, uint32_t row, int64_t key, struct span id, struct error *err);
void rows_relabel(struct rows *rows, uint32_t row, uint64_t version);
void rows_remove(struct rows *rows, uint32_t row);

static inline bool row_is_filled(const struct rows *rows, uint32_t row)
{
	return rows->items[row].id_size > 0;
}

/* Valid until the rows change. */
static inline struct span row_id(const struct rows *rows, uint32_t row)
{
	const struct row *item = &rows->items[row];
	struct span id = {item->id, item->id_size};

	if (id.size > sizeof(item->id))
		memcpy((void *)&id.data, item->id, sizeof(id.data));
	return id;
}

/* The size of a bitmap with a bit for each row. */
static inline size_t rows_words(const struct rows *rows)
{
	return ((size_t)rows->count + 63) / 64;
}

size_t rows_memory(const struct rows *rows);
