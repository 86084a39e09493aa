/*
 * The keys and values of a collection's metadata, in order and with counts, for browsing, sorting
 * and grouping. Each is held once, under a number, and is wiped when its last row goes. The caller
 * keeps changes apart from reading.
 */
#pragma once

#include "store/format/value.h"
#include "store/local/browse/sorted_list.h"

#define NO_NUMBER UINT32_MAX

/* Of the rows that have a key. */
struct key_counts {
	uint32_t rows, arrays;
	uint32_t by_type[VALUE_TYPES];
};

struct held_key {
	struct key_counts counts;
	uint32_t distinct_values;
	struct span name;
};

/* Values that tie, such as 2, 2.0, and 2 in an array, are held apart, and are neighbours. */
struct held_value {
	struct metadata_value value;
	uint32_t key, rows;
	bool is_in_array;
};

/* The numbers of a row's values, of which no two tie. Those of one key lie together. */
struct row_values {
	uint32_t count;
	uint32_t numbers[];
};

/* Allocations by number. Starts as {0}. */
struct numbered {
	void **items; /* NULL for a free number */
	uint32_t *free_numbers;
	uint32_t count, free_count, capacity;
};

/* Starts as {0}. */
struct value_index {
	struct numbered keys, values;
	struct sorted_list key_order;	/* by name */
	struct sorted_list value_order; /* by the number of the key, and then by value */
	struct row_values **rows;	/* NULL for a row without metadata */
	size_t row_capacity;
	size_t bytes; /* of the keys, the values and the rows' lists */
};

void value_index_finish(struct value_index *index);
size_t value_index_memory(const struct value_index *index);

/* `metadata` is canonical, or absent. After a failure, finish the index. */
int value_index_add(struct value_index *index, uint32_t row, struct span metadata,
		    struct error *err);
void value_index_remove(struct value_index *index, uint32_t row);

static inline const struct held_key *value_index_key(const struct value_index *index,
						     uint32_t number)
{
	return index->keys.items[number];
}

static inline const struct held_value *value_index_value(const struct value_index *index,
							 uint32_t number)
{
	return index->values.items[number];
}

/* Never NULL. */
const struct row_values *value_index_row(const struct value_index *index, uint32_t row);
/* The number of the row's value for a key; of some member, for an array; or NO_NUMBER. */
uint32_t value_index_get(const struct value_index *index, uint32_t row, uint32_t key);

/* The number of a key, or NO_NUMBER. */
uint32_t value_index_find_key(const struct value_index *index, struct span name);
/* The place in key_order of the first key that is not before `name`. */
struct sorted_place value_index_seek_key(const struct value_index *index, struct span name);
/* The place in value_order of a key's first value that is not before `from`, which may be NULL. */
struct sorted_place value_index_seek_value(const struct value_index *index, uint32_t key,
					   const struct metadata_value *from);

/* Counts a row that has this value, or an array that starts with it, or with -1 takes that back. */
void key_counts_add(struct key_counts *counts, const struct held_value *value, int step);
