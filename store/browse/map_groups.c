/*
 * Which key colours the map. Each key divides the dots into groups: by its commonest values or, if
 * it has many numbers, by ranges of them. The best key is the one whose groups explain the greatest
 * share of the dots' variance, less the share that as many random groups would (adjusted R²).
 */
#include "store/browse/map.h"

#include "store/browse/value_name.h"
#include "store/format/filter/scalar.h"
#include "store/format/json/cursor.h"
#include "store/format/json/decimal.h"

#include <math.h>
#include <stdlib.h>

/* These bound the memory that a record's metadata takes here. */
#define KEYS_PER_DOT 64
#define CELL_BYTES_MAX 256
#define RANGES 6
/* Names say more than numbers, so they win over numbers that group no better. */
#define NAME_BONUS 1e-6

/* Cells of one key that follow one another, and so the members of a group. */
struct run {
	const struct map_cell *first;
	size_t count;
};

struct grouping {
	struct run cells; /* all of the key's */
	struct run groups[GROUPS_MAX];
	size_t group_count;
	bool is_ranges;
};

void map_add_cells(struct map *map, struct span metadata)
{
	struct cursor cursor = cursor_of(metadata);

	if (!cursor_accept(&cursor, '{'))
		return;
	for (size_t i = 0; i < KEYS_PER_DOT && cursor_next(&cursor); i++) {
		struct span key = cursor_take_key(&cursor);
		struct span value = cursor_take(&cursor);
		struct cursor members = cursor_of(value);

		/* A dot has one colour, so an array stands for its first member. */
		if (cursor_accept(&members, '['))
			value = cursor_next(&members) ? cursor_take(&members) : (struct span){0};
		if (key.size > CELL_BYTES_MAX || value.size == 0)
			continue;

		struct map_cell cell = {map->count, .key = arena_copy(&map->text, key)};
		if (value.size <= CELL_BYTES_MAX)
			cell.value = arena_copy(&map->text, value);
		buffer_add(&map->cells, &cell, sizeof(cell));
	}
}

static bool is_number(struct span value)
{
	return scalar_of_json(value).kind < NUMBER_KINDS;
}

/* Numbers come first, by their size. */
static int compare_values(struct span a, struct span b)
{
	struct scalar left = scalar_of_json(a), right = scalar_of_json(b);

	if (left.kind == right.kind || left.kind >= NUMBER_KINDS || right.kind >= NUMBER_KINDS)
		return scalar_compare(&left, &right);
	return decimal_parse_double(a) < decimal_parse_double(b) ? -1 : 1;
}

static int compare_cells(const void *a, const void *b)
{
	const struct map_cell *left = a, *right = b;
	int order = span_compare(left->key, right->key);

	return order ? order : compare_values(left->value, right->value);
}

static int compare_places(const void *a, const void *b)
{
	const struct run *left = a, *right = b;

	return (left->first > right->first) - (left->first < right->first);
}

static struct run run_of_equals(const struct map_cell *first, const struct map_cell *end)
{
	struct run run = {first, 1};

	while (first + run.count < end && compare_values(first->value, first[run.count].value) == 0)
		run.count++;
	return run;
}

/* Keeps the commonest values, in their order. Returns how many values there are in all. */
static size_t group_by_values(struct grouping *grouping)
{
	const struct map_cell *end = grouping->cells.first + grouping->cells.count;
	struct run *groups = grouping->groups;
	size_t values = 0;

	for (const struct map_cell *cell = grouping->cells.first; cell < end; values++) {
		struct run run = run_of_equals(cell, end);
		size_t rarest = 0;

		cell += run.count;
		if (!run.first->value.data)
			continue;
		if (grouping->group_count < GROUPS_MAX) {
			groups[grouping->group_count++] = run;
			continue;
		}
		for (size_t i = 1; i < GROUPS_MAX; i++)
			if (groups[i].count < groups[rarest].count)
				rarest = i;
		if (run.count > groups[rarest].count)
			groups[rarest] = run;
	}
	qsort(groups, grouping->group_count, sizeof(*groups), compare_places);
	return values;
}

/* The ranges hold about as many dots each, and equal values share one. */
static void group_by_ranges(struct grouping *grouping)
{
	const struct map_cell *first = grouping->cells.first, *end = first + grouping->cells.count;

	*grouping = (struct grouping){grouping->cells, .is_ranges = true};
	while (first < end) {
		size_t ranges_left = RANGES - grouping->group_count;
		size_t share = ((size_t)(end - first) + ranges_left - 1) / ranges_left;
		size_t count = share - 1 + run_of_equals(first + share - 1, end).count;

		grouping->groups[grouping->group_count++] = (struct run){first, count};
		first += count;
	}
}

static void assign_groups(struct map *map, const struct grouping *grouping)
{
	for (size_t i = 0; i < map->count; i++)
		map->dots[i].group = GROUP_NONE;
	for (size_t i = 0; i < grouping->cells.count; i++)
		map->dots[grouping->cells.first[i].dot].group = GROUP_OTHER;
	for (size_t group = 0; group < grouping->group_count; group++)
		for (size_t i = 0; i < grouping->groups[group].count; i++)
			map->dots[grouping->groups[group].first[i].dot].group = group;
}

/* -INFINITY unless there are two groups, and one with a colour has two dots. */
static double score_grouping(struct map *map, const struct grouping *grouping)
{
	double sums[GROUP_NONE + 1][AXES] = {0}, sizes[GROUP_NONE + 1] = {0};
	double total = 0, between = 0, groups = 0, dots = (double)map->count;
	bool has_pair = false;

	for (size_t i = 0; i < grouping->group_count; i++)
		has_pair |= grouping->groups[i].count > 1;
	if (!has_pair)
		return -INFINITY;
	assign_groups(map, grouping);
	for (size_t i = 0; i < map->count; i++) {
		const double *point = map->projection.points[i];

		sizes[map->dots[i].group]++;
		for (size_t axis = 0; axis < AXES; axis++) {
			sums[map->dots[i].group][axis] += point[axis];
			total += point[axis] * point[axis];
		}
	}
	/* The points are centred, so their mean is 0. */
	for (size_t group = 0; group <= GROUP_NONE; group++) {
		groups += sizes[group] > 0;
		for (size_t axis = 0; axis < AXES && sizes[group] > 0; axis++)
			between += sums[group][axis] * sums[group][axis] / sizes[group];
	}
	if (groups < 2)
		return -INFINITY;

	double unexplained = total > 0 ? 1 - between / total : 1;
	return 1 - unexplained * (dots - 1) / (dots - groups) +
	       (is_number(grouping->cells.first->value) ? 0 : NAME_BONUS);
}

static int label_groups(struct map *map, const struct grouping *grouping, struct error *err)
{
	struct cursor key = cursor_of(grouping->cells.first->key);
	int rc = cursor_read_string(&key, &map->key, err);

	map->is_ranges = grouping->is_ranges;
	map->group_count = grouping->group_count;
	for (size_t i = 0; rc == 0 && i < grouping->group_count; i++) {
		const struct run *group = &grouping->groups[i];
		struct span low = group->first->value, high = group->first[group->count - 1].value;

		if (grouping->is_ranges)
			range_add_text(&map->labels[i], low, high);
		else
			value_add_text(&map->labels[i], low);
		rc = buffer_check(&map->labels[i], err);
	}
	return rc;
}

int map_choose_groups(struct map *map, struct error *err)
{
	struct map_cell *cells = (void *)map->cells.data;
	size_t count = map->cells.size / sizeof(*cells);
	struct grouping best = {0};
	double best_score = -INFINITY;

	if (count == 0)
		return 0;
	qsort(cells, count, sizeof(*cells), compare_cells);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && span_equal(cells[end].key, cells[start].key))
			end++;

		struct grouping grouping = {.cells = {&cells[start], end - start}};
		if (group_by_values(&grouping) > GROUPS_MAX && is_number(cells[end - 1].value))
			group_by_ranges(&grouping);

		double score = score_grouping(map, &grouping);
		if (score > best_score) {
			best_score = score;
			best = grouping;
		}
	}
	assign_groups(map, &best);
	return best.group_count ? label_groups(map, &best, err) : 0;
}
