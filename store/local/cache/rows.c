#include "store/local/cache/rows.h"

#include <stdlib.h>

#define ROWS_MAX ((uint32_t)1 << 30)

/* What an id takes outside its row. */
static size_t copy_bytes(const struct row *item)
{
	const size_t allocation_overhead = 16;

	return item->id_size > sizeof(item->id) ? item->id_size + allocation_overhead : 0;
}

static void free_id(struct rows *rows, uint32_t row)
{
	size_t bytes = copy_bytes(&rows->items[row]);

	if (bytes)
		free((void *)row_id(rows, row).data);
	rows->id_bytes -= bytes;
}

void rows_finish(struct rows *rows)
{
	for (uint32_t row = 0; row < rows->count; row++)
		free_id(rows, row);
	free(rows->items);
	free(rows->filled);
	free(rows->slots);
}

static size_t slot_mask(const struct rows *rows)
{
	return (size_t)rows->capacity * 2 - 1;
}

static size_t home_slot(const struct rows *rows, uint64_t version)
{
	return (version * 0x9e3779b97f4a7c15U >> 32) & slot_mask(rows);
}

/* The slot that has the version, or the empty one where it would go. */
static size_t probe(const struct rows *rows, uint64_t version)
{
	size_t slot = home_slot(rows, version);

	while (rows->slots[slot] && rows->items[rows->slots[slot] - 1].version != version)
		slot = (slot + 1) & slot_mask(rows);
	return slot;
}

static void label(struct rows *rows, uint32_t row, uint64_t version)
{
	rows->items[row].version = version;
	rows->slots[probe(rows, version)] = row + 1;
}

/* Later entries of the run move back into the hole, so that no search stops short of them. */
static void unlabel(struct rows *rows, uint32_t row)
{
	size_t mask = slot_mask(rows);
	size_t hole = probe(rows, rows->items[row].version);

	for (size_t next = (hole + 1) & mask; rows->slots[next]; next = (next + 1) & mask) {
		size_t home = home_slot(rows, rows->items[rows->slots[next] - 1].version);

		if (((next - home) & mask) >= ((next - hole) & mask)) {
			rows->slots[hole] = rows->slots[next];
			hole = next;
		}
	}
	rows->slots[hole] = 0;
}

uint32_t rows_lookup(const struct rows *rows, uint64_t version)
{
	return rows->slots ? rows->slots[probe(rows, version)] - 1 : NO_ROW;
}

/* Fills an empty table. No two versions are equal, so it need not look at other rows. */
static void label_all(struct rows *rows)
{
	const uint32_t ahead = 16;

	for (uint32_t row = 0; row < rows->count; row++) {
		size_t slot = home_slot(rows, rows->items[row].version);

		if (row + ahead < rows->count)
			__builtin_prefetch(
				&rows->slots[home_slot(rows, rows->items[row + ahead].version)]);
		if (!rows->items[row].version)
			continue;
		while (rows->slots[slot])
			slot = (slot + 1) & slot_mask(rows);
		rows->slots[slot] = row + 1;
	}
}

static int make_room(struct rows *rows, uint32_t row, struct error *err)
{
	uint32_t capacity = rows->capacity ? rows->capacity : 64;

	if (row < rows->capacity)
		return 0;
	if (row >= ROWS_MAX)
		return error_set(err, EFBIG, "the collection has too many records to search");
	while (capacity <= row)
		capacity *= 2;

	struct row *items = reallocarray(rows->items, capacity, sizeof(*items));
	if (items)
		rows->items = items;
	uint64_t *filled = reallocarray(rows->filled, capacity / 64, sizeof(*filled));
	if (filled)
		rows->filled = filled;
	uint32_t *slots = items && filled ? calloc(capacity, 2 * sizeof(*slots)) : NULL;
	if (!slots)
		return error_nomem(err);

	memset(filled + rows->capacity / 64, 0, (capacity - rows->capacity) / 8);
	free(rows->slots);
	rows->slots = slots;
	rows->capacity = capacity;
	label_all(rows);
	return 0;
}

static void set_free(struct rows *rows, uint32_t row)
{
	rows->items[row] = (struct row){.key = rows->first_free};
	rows->first_free = row;
	rows->free_count++;
}

int rows_claim(struct rows *rows, uint32_t row, uint64_t version, struct error *err)
{
	int rc = make_room(rows, row, err);

	if (rc < 0)
		return rc;
	while (rows->count < row)
		set_free(rows, rows->count++);
	rows->items[rows->count++] = (struct row){0};
	label(rows, row, version);
	return 0;
}

int rows_add(struct rows *rows, uint64_t version, bool reuse, uint32_t *row, struct error *err)
{
	if (!reuse || rows->free_count == 0) {
		*row = rows->count;
		return rows_claim(rows, *row, version, err);
	}
	*row = rows->first_free;
	rows->first_free = (uint32_t)rows->items[*row].key;
	rows->free_count--;
	label(rows, *row, version);
	return 0;
}

int rows_fill(struct rows *rows, uint32_t row, int64_t key, struct span id, struct error *err)
{
	struct row *item = &rows->items[row];
	char *copy = item->id;

	if (id.size == 0 || id.size > UINT16_MAX)
		return error_set(err, EIO, "a record's id is damaged; run vecfs check");
	if (id.size > sizeof(item->id)) {
		copy = malloc(id.size);
		if (!copy)
			return error_nomem(err);
		memcpy(item->id, (void *)&copy, sizeof(copy));
	}
	memcpy(copy, id.data, id.size);
	item->id_size = (uint16_t)id.size;
	item->key = key;
	rows->id_bytes += copy_bytes(item);
	rows->filled[row / 64] |= (uint64_t)1 << row % 64;
	rows->filled_count++;
	return 0;
}

void rows_relabel(struct rows *rows, uint32_t row, uint64_t version)
{
	unlabel(rows, row);
	label(rows, row, version);
}

void rows_remove(struct rows *rows, uint32_t row)
{
	unlabel(rows, row);
	if (row_is_filled(rows, row)) {
		free_id(rows, row);
		rows->filled[row / 64] &= ~((uint64_t)1 << row % 64);
		rows->filled_count--;
	}
	set_free(rows, row);
}

size_t rows_memory(const struct rows *rows)
{
	return rows->count * sizeof(struct row) + (size_t)rows->capacity * 2 * sizeof(uint32_t) +
	       rows->id_bytes;
}
