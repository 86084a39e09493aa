/* The steps of map.svg: map.c samples and projects, map_groups.c colours, and map_svg.c draws. */
#pragma once

#include "store/browse/projection.h"
#include "store/records.h"

#define GROUPS_MAX 12
/* The groups of a dot whose value has no colour of its own, and of one that lacks the key. */
#define GROUP_OTHER GROUPS_MAX
#define GROUP_NONE (GROUPS_MAX + 1)

struct dot {
	struct span id, text; /* cut to what is shown */
	size_t group;
};

/* One key of one record. */
struct map_cell {
	size_t dot;
	struct span key, value; /* canonical JSON; the value is absent if it is too long to show */
};

struct map {
	struct collection_info info;
	struct dot *dots;
	size_t count;
	struct projection projection;
	struct buffer cells; /* of struct map_cell */
	struct arena text;   /* which the dots and cells point into */

	/* The colouring. */
	struct buffer key; /* absent if no key groups the records */
	bool is_ranges;	   /* the groups are rising ranges of numbers */
	size_t group_count;
	struct buffer labels[GROUPS_MAX];
};

/* Adds the cells of the next dot. A failure shows in `cells` or `text`. */
void map_add_cells(struct map *map, struct span metadata);
/* Chooses the key, and gives each dot its group. The dots must have their points. */
int map_choose_groups(struct map *map, struct error *err);
void map_draw(const struct map *map, struct span title, struct buffer *out);
