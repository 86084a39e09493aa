#include "store/local/browse/values.h"

#include "store/format/json/cursor.h"

#include <assert.h>
#include <stdlib.h>

#define ALLOCATION_OVERHEAD 16

/* Takes over `item`, whatever happens. */
static int numbered_add(struct numbered *table, void *item, uint32_t *number, struct error *err)
{
	if (item && table->free_count == 0 && table->count == table->capacity &&
	    table->capacity < INT32_MAX / 2) {
		uint32_t capacity = 2 * table->capacity + 16;
		void **items = reallocarray(table->items, capacity, sizeof(*items));
		uint32_t *free_numbers =
			reallocarray(table->free_numbers, capacity, sizeof(uint32_t));

		table->items = items ? items : table->items;
		table->free_numbers = free_numbers ? free_numbers : table->free_numbers;
		if (items && free_numbers)
			table->capacity = capacity;
	}
	if (!item || (table->free_count == 0 && table->count == table->capacity)) {
		free(item);
		return error_nomem(err);
	}
	*number = table->free_count ? table->free_numbers[--table->free_count] : table->count++;
	table->items[*number] = item;
	return 0;
}

/* Allocates `size` bytes with a copy of *text after them, and points *text at the copy. */
static void *allocate_with_text(struct value_index *index, size_t size, struct span *text)
{
	char *item = malloc(size + text->size);

	if (item) {
		text->data = memcpy(item + size, text->data, text->size);
		index->bytes += size + text->size + ALLOCATION_OVERHEAD;
	}
	return item;
}

static void wipe(struct value_index *index, struct numbered *table, uint32_t number, size_t size)
{
	explicit_bzero(table->items[number], size);
	free(table->items[number]);
	table->items[number] = NULL;
	table->free_numbers[table->free_count++] = number;
	index->bytes -= size + ALLOCATION_OVERHEAD;
}

static void wipe_key(struct value_index *index, uint32_t number)
{
	wipe(index, &index->keys, number,
	     sizeof(struct held_key) + value_index_key(index, number)->name.size);
}

static void wipe_value(struct value_index *index, uint32_t number)
{
	wipe(index, &index->values, number,
	     sizeof(struct held_value) + value_index_value(index, number)->value.text.size);
}

void value_index_finish(struct value_index *index)
{
	for (uint32_t number = 0; number < index->keys.count; number++)
		if (index->keys.items[number])
			wipe_key(index, number);
	for (uint32_t number = 0; number < index->values.count; number++)
		if (index->values.items[number])
			wipe_value(index, number);
	for (size_t row = 0; row < index->row_capacity; row++)
		free(index->rows[row]);
	free(index->rows);
	free(index->keys.items);
	free(index->keys.free_numbers);
	free(index->values.items);
	free(index->values.free_numbers);
	sorted_list_finish(&index->key_order);
	sorted_list_finish(&index->value_order);
	*index = (struct value_index){0};
}

size_t value_index_memory(const struct value_index *index)
{
	size_t numbers = (size_t)index->keys.capacity + index->values.capacity;

	return index->bytes + numbers * (sizeof(void *) + sizeof(uint32_t)) +
	       index->row_capacity * sizeof(void *) + sorted_list_memory(&index->key_order) +
	       sorted_list_memory(&index->value_order);
}

/* Finding */

struct wanted_key {
	const struct value_index *index;
	struct span name;
};

static bool key_is_before(uint32_t number, const void *context)
{
	const struct wanted_key *wanted = context;

	return span_compare(value_index_key(wanted->index, number)->name, wanted->name) < 0;
}

struct sorted_place value_index_seek_key(const struct value_index *index, struct span name)
{
	return sorted_list_find(&index->key_order, key_is_before,
				&(struct wanted_key){index, name});
}

uint32_t value_index_find_key(const struct value_index *index, struct span name)
{
	struct sorted_place place = value_index_seek_key(index, name);
	uint32_t number;

	if (sorted_list_next(&index->key_order, &place, &number) &&
	    span_compare(value_index_key(index, number)->name, name) == 0)
		return number;
	return NO_NUMBER;
}

struct wanted_value {
	const struct value_index *index;
	uint32_t key;
	const struct metadata_value *value; /* NULL for the key's first */
	const struct held_value *exact;	    /* NULL for the first that ties with `value` */
};

static int compare_to_wanted(uint32_t number, const struct wanted_value *wanted)
{
	const struct held_value *held = value_index_value(wanted->index, number);
	const struct held_value *exact = wanted->exact;

	if (held->key != wanted->key)
		return held->key < wanted->key ? -1 : 1;

	int order = wanted->value ? value_compare(&held->value, wanted->value) : 0;
	if (order != 0 || !exact)
		return order;
	if (held->value.type != exact->value.type)
		return held->value.type < exact->value.type ? -1 : 1;
	if (held->is_in_array != exact->is_in_array)
		return held->is_in_array ? 1 : -1;
	/* Only 0.0 and -0.0 can still differ. */
	return span_compare(exact->value.text, held->value.text);
}

static bool value_is_before(uint32_t number, const void *wanted)
{
	return compare_to_wanted(number, wanted) < 0;
}

/* Returns the number of the wanted value, or NO_NUMBER. *place is where it is or would go. */
static uint32_t find_value(const struct wanted_value *wanted, struct sorted_place *place)
{
	const struct sorted_list *order = &wanted->index->value_order;
	struct sorted_place next = sorted_list_find(order, value_is_before, wanted);
	uint32_t number;

	*place = next;
	if (sorted_list_next(order, &next, &number) && compare_to_wanted(number, wanted) == 0)
		return number;
	return NO_NUMBER;
}

struct sorted_place value_index_seek_value(const struct value_index *index, uint32_t key,
					   const struct metadata_value *from)
{
	return sorted_list_find(&index->value_order, value_is_before,
				&(struct wanted_value){index, key, from, NULL});
}

/* Whether a value, which is not in the order, makes a difference to its key's distinct values. */
static bool is_distinct(const struct value_index *index, const struct held_value *held)
{
	struct sorted_place place;

	return held->value.type != VALUE_NONE &&
	       find_value(&(struct wanted_value){index, held->key, &held->value, NULL}, &place) ==
		       NO_NUMBER;
}

const struct row_values *value_index_row(const struct value_index *index, uint32_t row)
{
	static const struct row_values none;

	return row < index->row_capacity && index->rows[row] ? index->rows[row] : &none;
}

uint32_t value_index_get(const struct value_index *index, uint32_t row, uint32_t key)
{
	const struct row_values *values = value_index_row(index, row);

	for (uint32_t i = 0; i < values->count; i++)
		if (value_index_value(index, values->numbers[i])->key == key)
			return values->numbers[i];
	return NO_NUMBER;
}

/* Changing */

void key_counts_add(struct key_counts *counts, const struct held_value *value, int step)
{
	counts->rows += step;
	if (value->is_in_array)
		counts->arrays += step;
	if (value->value.type != VALUE_NONE)
		counts->by_type[value->value.type] += step;
}

static int hold_key(struct value_index *index, struct span name, uint32_t *number,
		    struct error *err)
{
	*number = value_index_find_key(index, name);
	if (*number != NO_NUMBER)
		return 0;

	struct held_key *key = allocate_with_text(index, sizeof(*key), &name);
	if (key)
		*key = (struct held_key){.name = name};

	int rc = numbered_add(&index->keys, key, number, err);
	if (rc < 0)
		return rc;
	return sorted_list_insert(&index->key_order, value_index_seek_key(index, name), *number,
				  err);
}

/* Appends the value's number to `numbers`. The caller counts the row. */
static int hold_value(struct value_index *index, struct held_value value, struct buffer *numbers,
		      struct error *err)
{
	struct sorted_place place;
	uint32_t number =
		find_value(&(struct wanted_value){index, value.key, &value.value, &value}, &place);

	if (number == NO_NUMBER) {
		struct held_key *key = index->keys.items[value.key];
		struct held_value *held =
			allocate_with_text(index, sizeof(*held), &value.value.text);

		if (held)
			*held = value;

		int rc = numbered_add(&index->values, held, &number, err);
		if (rc < 0)
			return rc;
		key->distinct_values += is_distinct(index, &value);
		rc = sorted_list_insert(&index->value_order, place, number, err);
		if (rc < 0)
			return rc;
	}
	buffer_add(numbers, &number, sizeof(number));
	return buffer_check(numbers, err);
}

static int hold_json(struct value_index *index, struct held_value value, struct span json,
		     struct buffer *numbers, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer scratch = {0};
	int rc = value_parse(json, &scratch, &value.value, err);

	return rc < 0 ? rc : hold_value(index, value, numbers, err);
}

static int compare_members(const void *a, const void *b)
{
	struct scalar first = scalar_of_json(*(const struct span *)a);
	struct scalar second = scalar_of_json(*(const struct span *)b);

	return scalar_compare(&first, &second);
}

/* The cursor is inside the array. A member that is repeated is held once. */
static int hold_array(struct value_index *index, uint32_t key, struct cursor *cursor,
		      struct buffer *numbers, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer list = {0};
	struct held_value value = {{VALUE_NONE, .text = span_of("")}, key, .is_in_array = true};

	while (cursor_next(cursor)) {
		struct span member = cursor_take(cursor);

		buffer_add(&list, &member, sizeof(member));
	}

	struct span *members = (struct span *)list.data;
	size_t count = list.size / sizeof(*members);
	int rc = buffer_check(&list, err);
	if (rc < 0 || count == 0)
		return rc < 0 ? rc : hold_value(index, value, numbers, err);
	qsort(members, count, sizeof(*members), compare_members);
	for (size_t i = 0; rc == 0 && i < count; i++)
		if (i == 0 || compare_members(&members[i - 1], &members[i]) != 0)
			rc = hold_json(index, value, members[i], numbers, err);
	return rc;
}

static int hold_member(struct value_index *index, struct cursor *cursor, struct buffer *numbers,
		       struct error *err)
{
	CLEANUP(buffer_finish) struct buffer scratch = {0};
	struct span name;
	uint32_t key = NO_NUMBER;
	int rc = scalar_string_bytes(cursor_take_key(cursor), &scratch, &name, err);

	if (rc == 0)
		rc = hold_key(index, name, &key, err);
	if (rc < 0)
		return rc;
	if (cursor_accept(cursor, '['))
		return hold_array(index, key, cursor, numbers, err);
	return hold_json(index, (struct held_value){.key = key}, cursor_take(cursor), numbers, err);
}

static void count_row(struct value_index *index, const struct row_values *values, int step)
{
	uint32_t last_key = NO_NUMBER;

	for (uint32_t i = 0; i < values->count; i++) {
		struct held_value *held = index->values.items[values->numbers[i]];
		struct held_key *key = index->keys.items[held->key];

		held->rows += step;
		if (held->key != last_key)
			key_counts_add(&key->counts, held, step);
		last_key = held->key;
	}
}

static int make_room_for_row(struct value_index *index, uint32_t row, struct error *err)
{
	size_t capacity = (size_t)row + row / 2 + 64;

	if (row < index->row_capacity)
		return 0;

	struct row_values **rows = reallocarray(index->rows, capacity, sizeof(void *));
	if (!rows)
		return error_nomem(err);
	memset(rows + index->row_capacity, 0, (capacity - index->row_capacity) * sizeof(void *));
	index->rows = rows;
	index->row_capacity = capacity;
	return 0;
}

static size_t row_bytes(const struct row_values *values)
{
	return sizeof(*values) + values->count * sizeof(uint32_t) + ALLOCATION_OVERHEAD;
}

int value_index_add(struct value_index *index, uint32_t row, struct span metadata,
		    struct error *err)
{
	CLEANUP(buffer_finish) struct buffer numbers = {0};
	struct cursor cursor = cursor_of(metadata);
	int rc = 0;

	assert(value_index_row(index, row)->count == 0);
	for (cursor_accept(&cursor, '{'); rc == 0 && cursor_next(&cursor);)
		rc = hold_member(index, &cursor, &numbers, err);
	if (rc == 0 && numbers.size)
		rc = make_room_for_row(index, row, err);
	if (rc < 0 || numbers.size == 0)
		return rc;

	struct row_values *values = malloc(sizeof(*values) + numbers.size);
	if (!values)
		return error_nomem(err);
	values->count = (uint32_t)(numbers.size / sizeof(uint32_t));
	memcpy(values->numbers, numbers.data, numbers.size);
	count_row(index, values, 1);
	index->rows[row] = values;
	index->bytes += row_bytes(values);
	return 0;
}

/* For a value that no row has any more. Its key goes with its last value. */
static void drop_value(struct value_index *index, uint32_t number)
{
	const struct held_value *held = value_index_value(index, number);
	uint32_t key_number = held->key;
	struct held_key *key = index->keys.items[key_number];
	struct sorted_place place;

	find_value(&(struct wanted_value){index, key_number, &held->value, held}, &place);
	sorted_list_remove(&index->value_order, place);
	key->distinct_values -= is_distinct(index, held);
	wipe_value(index, number);
	if (key->counts.rows == 0 && key->distinct_values == 0) {
		sorted_list_remove(&index->key_order, value_index_seek_key(index, key->name));
		wipe_key(index, key_number);
	}
}

void value_index_remove(struct value_index *index, uint32_t row)
{
	const struct row_values *values = value_index_row(index, row);

	if (values->count == 0)
		return;
	count_row(index, values, -1);
	for (uint32_t i = 0; i < values->count; i++)
		if (value_index_value(index, values->numbers[i])->rows == 0)
			drop_value(index, values->numbers[i]);
	index->bytes -= row_bytes(values);
	free(index->rows[row]);
	index->rows[row] = NULL;
}
