#include "tools/import/table/numbered_columns.h"

#include "tools/import/reader/column_names.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>

/*
 * In a table with a text column, a group with an unknown stem is metadata if it is shorter than
 * this, as address1 and address2 are.
 */
#define SUSPICIOUS_LENGTH 8

struct numbered_column {
	struct span stem;
	size_t number, column;
};

struct column_group {
	const struct numbered_column *first;
	size_t length;
};

enum confidence {
	CONFIDENCE_NONE,
	CONFIDENCE_POSSIBLE,
	CONFIDENCE_CLEAR,
};

bool split_numbered_name(struct span name, struct span *stem, size_t *number)
{
	size_t end = name.size - (name.size && name.data[name.size - 1] == ']'), start = end;

	while (start && isdigit((unsigned char)name.data[start - 1]))
		start--;
	if (start == end || end - start > 9)
		return false;
	*stem = (struct span){name.data, start};
	for (*number = 0; start < end; start++)
		*number = *number * 10 + (size_t)(name.data[start] - '0');
	return true;
}

static int compare_numbered(const void *left, const void *right)
{
	const struct numbered_column *a = left, *b = right;
	int order = column_name_compare(a->stem, b->stem);

	return order ? order : (a->number > b->number) - (a->number < b->number);
}

static enum confidence vector_confidence(struct column_group group, const struct columns *columns,
					 const char *stem)
{
	bool has_text = columns->text != NO_COLUMN;

	if (stem)
		return column_name_compare(group.first->stem, span_of(stem)) ? CONFIDENCE_NONE
									     : CONFIDENCE_CLEAR;
	if (group.length < 2)
		return CONFIDENCE_NONE;
	if (column_name_is_vector_stem(group.first->stem))
		return CONFIDENCE_CLEAR;
	/*
	 * Names 1, 2, 3... may be a row of data, unless an id or a text column shows it to be a
	 * header.
	 */
	if (group.first->stem.size == 0 && group.first->number <= 1)
		return group.first->number == 0 || has_text || columns->id != NO_COLUMN
			       ? CONFIDENCE_CLEAR
			       : CONFIDENCE_NONE;
	return group.first->number <= 1 && (!has_text || group.length >= SUSPICIOUS_LENGTH)
		       ? CONFIDENCE_POSSIBLE
		       : CONFIDENCE_NONE;
}

static const char *name_of(const struct columns *columns, const struct numbered_column *numbered)
{
	return columns->all[numbered->column].name.data;
}

static int assign_to_vector(struct columns *columns, struct column_group group, bool asked,
			    struct error *err)
{
	for (size_t i = 0; i < group.length; i++) {
		const struct numbered_column *next = &group.first[i];

		if (!asked && (next->number != group.first->number + i || group.first->number > 1))
			return error_set(
				err, EINVAL,
				"the numbered columns skip or repeat a number at \"%s\"; if that is meant, give --vector-column FIRST:LAST",
				name_of(columns, next));
		assert(columns->vector_count < columns->count);
		columns->all[next->column].role = ROLE_VECTOR;
		columns->vector[columns->vector_count++] = next->column;
	}
	return 0;
}

static size_t list_numbered(const struct columns *columns, struct numbered_column *list)
{
	size_t count = 0;

	for (size_t i = 0; i < columns->needed; i++) {
		const struct column *column = &columns->all[i];

		list[count].column = i;
		count += column->role == ROLE_METADATA &&
			 split_numbered_name(buffer_span(&column->name), &list[count].stem,
					     &list[count].number);
	}
	qsort(list, count, sizeof(*list), compare_numbered);
	return count;
}

int numbered_columns_find(struct columns *columns, const char *stem, struct error *err)
{
	CLEANUP(free_pointer) struct numbered_column *list = calloc(columns->count, sizeof(*list));
	struct column_group best = {0}, tied = {0};
	enum confidence best_confidence = CONFIDENCE_NONE;

	if (!list)
		return error_nomem(err);
	size_t count = list_numbered(columns, list);
	for (size_t at = 0; at < count;) {
		struct column_group group = {&list[at], 0};

		for (; at < count && !column_name_compare(list[at].stem, group.first->stem); at++)
			group.length++;
		enum confidence confidence = vector_confidence(group, columns, stem);
		if (confidence == CONFIDENCE_NONE || confidence < best_confidence)
			continue;
		tied = confidence == best_confidence ? best : (struct column_group){0};
		best = group;
		best_confidence = confidence;
	}
	if (tied.first)
		return error_set(
			err, EINVAL,
			"the vector could start at \"%s\" or at \"%s\"; choose with --vector-column FIRST:LAST",
			name_of(columns, tied.first), name_of(columns, best.first));
	if (best_confidence == CONFIDENCE_POSSIBLE && columns->text != NO_COLUMN)
		return error_set(
			err, EINVAL,
			"the columns from \"%s\" on could be a vector; name them with --vector-column FIRST:LAST, or give --vector-column '' to keep them as metadata",
			name_of(columns, best.first));
	return best.first ? assign_to_vector(columns, best, stem != NULL, err) : 0;
}
