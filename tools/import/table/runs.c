#include "tools/import/table/runs.h"

#include "tools/import/reader/usual.h"

#include <ctype.h>
#include <stdlib.h>

/* Beside a text, a shorter run with an unusual name is metadata, as address1 and address2 are. */
#define SUSPICIOUS_LENGTH 8

struct numbered {
	struct span stem;
	size_t number, column;
};

struct run {
	const struct numbered *first;
	size_t length;
};

enum claim {
	CLAIM_NONE,
	CLAIM_POSSIBLE,
	CLAIM_CLEAR,
};

bool split_numbered(struct span name, struct span *stem, size_t *number)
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
	const struct numbered *a = left, *b = right;
	int order = usual_compare(a->stem, b->stem);

	return order ? order : (a->number > b->number) - (a->number < b->number);
}

static enum claim claim_of(struct run run, const struct columns *columns, const char *stem)
{
	bool has_text = columns->text != NO_COLUMN;

	if (stem)
		return usual_compare(run.first->stem, span_of(stem)) ? CLAIM_NONE : CLAIM_CLEAR;
	if (run.length < 2)
		return CLAIM_NONE;
	if (usual_vector_stem(run.first->stem))
		return CLAIM_CLEAR;
	/* Bare numbers from 1, with no name that we know beside them, may well be a row of data. */
	if (run.first->stem.size == 0 && run.first->number <= 1)
		return run.first->number == 0 || has_text || columns->id != NO_COLUMN ? CLAIM_CLEAR
										      : CLAIM_NONE;
	return run.first->number <= 1 && (!has_text || run.length >= SUSPICIOUS_LENGTH)
		       ? CLAIM_POSSIBLE
		       : CLAIM_NONE;
}

static const char *name_of(const struct columns *columns, const struct numbered *numbered)
{
	return columns->all[numbered->column].name.data;
}

static int take(struct columns *columns, struct run run, bool asked, struct error *err)
{
	for (size_t i = 0; i < run.length; i++) {
		const struct numbered *next = &run.first[i];

		if (!asked && (next->number != run.first->number + i || run.first->number > 1))
			return error_set(
				err, EINVAL,
				"the numbered columns skip or repeat a number at \"%s\"; if that is meant, give --vector-column FIRST:LAST",
				name_of(columns, next));
		columns->all[next->column].role = ROLE_VECTOR;
		columns->vector[columns->vector_count++] = next->column;
	}
	return 0;
}

static size_t list_numbered(const struct columns *columns, struct numbered *list)
{
	size_t count = 0;

	for (size_t i = 0; i < columns->needed; i++) {
		const struct column *column = &columns->all[i];

		list[count].column = i;
		count += column->role == ROLE_METADATA &&
			 split_numbered(buffer_span(&column->name), &list[count].stem,
					&list[count].number);
	}
	qsort(list, count, sizeof(*list), compare_numbered);
	return count;
}

int runs_find(struct columns *columns, const char *stem, struct error *err)
{
	CLEANUP(free_pointer) struct numbered *list = calloc(columns->count, sizeof(*list));
	struct run best = {0}, rival = {0};
	enum claim best_claim = CLAIM_NONE;

	if (!list)
		return error_nomem(err);
	size_t count = list_numbered(columns, list);
	for (size_t at = 0; at < count;) {
		struct run run = {&list[at], 0};

		for (; at < count && !usual_compare(list[at].stem, run.first->stem); at++)
			run.length++;
		enum claim claim = claim_of(run, columns, stem);
		if (claim == CLAIM_NONE || claim < best_claim)
			continue;
		rival = claim == best_claim ? best : (struct run){0};
		best = run;
		best_claim = claim;
	}
	if (rival.first)
		return error_set(
			err, EINVAL,
			"the vector could start at \"%s\" or at \"%s\"; choose with --vector-column FIRST:LAST",
			name_of(columns, rival.first), name_of(columns, best.first));
	if (best_claim == CLAIM_POSSIBLE && columns->text != NO_COLUMN)
		return error_set(
			err, EINVAL,
			"the columns from \"%s\" on could be a vector; name them with --vector-column FIRST:LAST, or give --vector-column '' to keep them as metadata",
			name_of(columns, best.first));
	return best.first ? take(columns, best, stem != NULL, err) : 0;
}
