#include "index/hnsw/probe.h"

#include "index/hnsw/shortlist.h"

#include <stdlib.h>
#include <sys/param.h>

/* Among many cells, a visitor chooses from the nearest to its own, in the nearest regions. */
#define NEAR_CELLS_PER_PROBE 4
#define MIN_NEAR_CELLS 32
#define NEAR_CELLS (MIN_NEAR_CELLS + NEAR_CELLS_PER_PROBE * MAX_PROBES)
#define NEAR_REGIONS 16
/* The neighbors of each visitor by which the number of probes is judged. */
#define JUDGED_NEIGHBORS 10
#define MIN_PROBES 4
#define NOT_VISITED UINT32_MAX

struct visited_cell {
	uint32_t cell;
	uint64_t visitors[GROUP_VISITORS / 64]; /* a bit for each */
};

struct probe_group {
	const struct cells *cells;
	struct block_scratch scratch; /* its rows are the visitors */
	size_t width;
	uint32_t positions[GROUP_VISITORS];
	size_t count, probes;
	struct shortlist candidates[GROUP_VISITORS]; /* of positions */
	double *candidate_room;
	double reaches[GROUP_VISITORS];

	size_t placed; /* the visitors below this have chosen their cells */
	struct visited_cell *visited_cells;
	uint32_t *places; /* by cell: its place among those */
	size_t visited_count, next_cell;
	size_t home_count; /* the first of them are the visitors' own */

	/* The cells that the visitors of one cell choose from. */
	uint32_t near_cells[NEAR_CELLS];
	size_t near_count;
	double reach; /* the estimate from that cell to one some way off */
	struct code_block near_centroids;
};

/* Offers a run of columns to the shortlist of each chosen row, numbered from `first_number` on. */
static void offer_columns(const struct code_block *rows, const uint32_t *chosen,
			  struct shortlist *const *lists, size_t count,
			  const struct code_block *columns, struct range run, size_t first_number)
{
	block_estimates estimates;

	for (size_t at = run.start; at < run.end; at += BLOCK_COLUMNS) {
		size_t column_count = MIN(BLOCK_COLUMNS, run.end - at);

		code_block_estimate(rows, chosen, count, columns, at, column_count, estimates);
		for (size_t i = 0; i < count; i++)
			shortlist_offer(lists[i], estimates[i], column_count,
					first_number + at - run.start);
	}
}

struct probe_group *probe_group_create(const struct cells *cells, size_t width)
{
	const struct quantizer *quantizer = &cells->graph->quantizer;
	size_t cell_count = cells->levels[LEVEL_CELLS].centroids.capacity;
	struct probe_group *group = calloc(1, sizeof(*group));

	if (!group)
		return NULL;
	group->cells = cells;
	/* A visitor finds itself too. */
	group->width = width + 1;
	group->candidate_room =
		calloc(GROUP_VISITORS, SHORTLIST_ROOM(group->width) * sizeof(double));
	group->visited_cells =
		reallocarray(NULL, MIN(cell_count, (size_t)GROUP_VISITORS * MAX_PROBES),
			     sizeof(*group->visited_cells));
	group->places = reallocarray(NULL, cell_count, sizeof(*group->places));
	group->scratch.sums = reallocarray(NULL, quantizer->width, sizeof(double));
	if (!group->candidate_room || !group->places || !group->visited_cells ||
	    !group->scratch.sums ||
	    !code_block_init(&group->scratch.rows, quantizer, GROUP_VISITORS) ||
	    !code_block_init(&group->scratch.columns, quantizer, BLOCK_COLUMNS) ||
	    !code_block_init(&group->near_centroids, quantizer, NEAR_CELLS)) {
		probe_group_destroy(group);
		return NULL;
	}
	memset(group->places, 0xff, cell_count * sizeof(uint32_t));
	return group;
}

void probe_group_destroy(struct probe_group *group)
{
	if (!group)
		return;
	code_block_finish(&group->scratch.rows);
	code_block_finish(&group->scratch.columns);
	code_block_finish(&group->near_centroids);
	free(group->scratch.sums);
	free(group->candidate_room);
	free(group->places);
	free(group->visited_cells);
	free(group);
}

struct block_scratch *probe_group_scratch(struct probe_group *group)
{
	return &group->scratch;
}

void probe_group_start(struct probe_group *group, const uint32_t *positions, size_t count,
		       size_t probes)
{
	const struct cells *cells = group->cells;
	uint32_t nodes[GROUP_VISITORS];

	for (size_t i = 0; i < count; i++) {
		group->positions[i] = positions[i];
		nodes[i] = cells->nodes[positions[i]];
		group->candidates[i] = shortlist_begin(
			group->candidate_room + i * SHORTLIST_ROOM(group->width), group->width);
	}
	code_block_unpack(&group->scratch.rows, 0, graph_codes(cells->graph), nodes, count);
	group->count = count;
	group->probes = probes;
	group->placed = probes == SIZE_MAX ? count : 0;
	group->next_cell = group->home_count = 0;
	group->visited_count = probes == SIZE_MAX ? cells->levels[LEVEL_CELLS].count : 0;
}

/* Finds the cells that the visitors of `home` choose from. */
static void find_near_cells(struct probe_group *group, uint32_t home, size_t probes)
{
	size_t wanted = MIN_NEAR_CELLS + NEAR_CELLS_PER_PROBE * probes;
	const struct partition *regions = &group->cells->levels[LEVEL_REGIONS];
	const struct partition *cells = &group->cells->levels[LEVEL_CELLS];
	double region_room[SHORTLIST_ROOM(NEAR_REGIONS)], cell_room[SHORTLIST_ROOM(NEAR_CELLS)];
	uint32_t near_regions[NEAR_REGIONS];

	struct shortlist list = shortlist_begin(region_room, NEAR_REGIONS), *lists[] = {&list};
	offer_columns(&cells->centroids, &home, lists, 1, &regions->centroids,
		      (struct range){0, (uint32_t)regions->count}, 0);
	size_t count = shortlist_numbers(&list, near_regions);

	list = shortlist_begin(cell_room, wanted);
	for (size_t i = 0; i < count; i++) {
		struct range run = {regions->first_children[near_regions[i]],
				    regions->first_children[near_regions[i] + 1]};

		offer_columns(&cells->centroids, &home, lists, 1, &cells->centroids, run,
			      run.start);
	}
	group->near_count = shortlist_sorted_numbers(&list, group->near_cells);
	group->reach = list.keys[MIN(MIN_NEAR_CELLS, group->near_count / 2)];
	for (size_t i = 0; i < group->near_count; i++)
		code_block_copy_row(&group->near_centroids, i, &cells->centroids,
				    group->near_cells[i]);
}

static bool is_sample(const struct probe_group *group)
{
	return group->probes == SIZE_MAX;
}

struct choice {
	size_t count;
	uint32_t cells[MAX_PROBES];
};

/* Chooses the cells of up to BLOCK_ROWS visitors from `first` on. A sample's are in order. */
static void choose_cells(struct probe_group *group, size_t first, size_t count, size_t probes,
			 struct choice *choices)
{
	double rooms[BLOCK_ROWS][SHORTLIST_ROOM(MAX_PROBES)];
	struct shortlist own[BLOCK_ROWS], *lists[BLOCK_ROWS];
	uint32_t rows[BLOCK_ROWS];

	for (size_t i = 0; i < count; i++) {
		rows[i] = (uint32_t)(first + i);
		own[i] = shortlist_begin(rooms[i], probes);
		lists[i] = &own[i];
	}
	offer_columns(&group->scratch.rows, rows, lists, count, &group->near_centroids,
		      (struct range){0, (uint32_t)group->near_count}, 0);
	for (size_t i = 0; i < count; i++) {
		choices[i].count = is_sample(group)
					   ? shortlist_sorted_numbers(lists[i], choices[i].cells)
					   : shortlist_numbers(lists[i], choices[i].cells);
		for (size_t j = 0; j < choices[i].count; j++)
			choices[i].cells[j] = group->near_cells[choices[i].cells[j]];
	}
}

static void add_visit(struct probe_group *group, size_t visitor, uint32_t cell)
{
	if (group->places[cell] == NOT_VISITED) {
		group->places[cell] = (uint32_t)group->visited_count;
		group->visited_cells[group->visited_count++] = (struct visited_cell){.cell = cell};
	}
	bit_flip(group->visited_cells[group->places[cell]].visitors, visitor);
}

/* Its own cell gives a visitor most of its candidates, after which few others get past the limit.
 */
static void move_forward(struct probe_group *group, uint32_t home)
{
	uint32_t from = group->places[home], to = (uint32_t)group->home_count;

	if (from == NOT_VISITED)
		return;
	struct visited_cell other = group->visited_cells[to];

	group->visited_cells[to] = group->visited_cells[from];
	group->visited_cells[from] = other;
	group->places[other.cell] = from;
	group->places[home] = to;
	group->home_count++;
}

/* Lets the next visitors that share a cell choose the cells that they probe. */
static void place_visitors(struct probe_group *group)
{
	const struct partition *cells = &group->cells->levels[LEVEL_CELLS];
	uint32_t home = partition_find(cells, group->positions[group->placed]);
	struct choice choices[BLOCK_ROWS];
	size_t end = group->placed;

	find_near_cells(group, home, group->probes);
	while (end < group->count && group->positions[end] < cells->starts[home + 1])
		group->reaches[end++] = group->reach;
	for (size_t first = group->placed; first < end; first += BLOCK_ROWS) {
		size_t count = MIN(BLOCK_ROWS, end - first);

		choose_cells(group, first, count, group->probes, choices);
		for (size_t i = 0; i < count; i++)
			for (size_t j = 0; j < choices[i].count; j++)
				add_visit(group, first + i, choices[i].cells[j]);
	}
	group->placed = end;
	move_forward(group, home);
}

static void compare_with_cell(struct probe_group *group, uint32_t cell, const uint32_t *visitors,
			      size_t count)
{
	const struct cells *cells = group->cells;
	size_t start = cells->levels[LEVEL_CELLS].starts[cell],
	       end = cells->levels[LEVEL_CELLS].starts[cell + 1];
	struct shortlist *lists[BLOCK_ROWS];

	for (end = MIN(end, start + MAX_PROBED_CELL_NODES); start < end; start += BLOCK_COLUMNS) {
		struct range run = {0, (uint32_t)MIN(BLOCK_COLUMNS, end - start)};

		code_block_unpack(&group->scratch.columns, 0, graph_codes(cells->graph),
				  cells->nodes + start, run.end);
		for (size_t first = 0; first < count; first += BLOCK_ROWS) {
			size_t rows = MIN(BLOCK_ROWS, count - first);

			for (size_t i = 0; i < rows; i++)
				lists[i] = &group->candidates[visitors[first + i]];
			offer_columns(&group->scratch.rows, visitors + first, lists, rows,
				      &group->scratch.columns, run, start);
		}
	}
}

static void probe_next_cell(struct probe_group *group)
{
	uint32_t visitors[GROUP_VISITORS], cell = (uint32_t)group->next_cell++, count = 0;

	if (is_sample(group)) {
		for (; count < group->count; count++)
			visitors[count] = count;
	} else {
		const struct visited_cell *visited = &group->visited_cells[cell];

		for (uint32_t word = 0; word < COUNT_OF(visited->visitors); word++)
			for (uint64_t bits = visited->visitors[word]; bits; bits &= bits - 1)
				visitors[count++] = 64 * word + (uint32_t)__builtin_ctzll(bits);
		cell = visited->cell;
		group->places[cell] = NOT_VISITED;
	}
	compare_with_cell(group, cell, visitors, count);
}

bool probe_group_step(struct probe_group *group)
{
	if (group->placed < group->count)
		place_visitors(group);
	else if (group->next_cell < group->visited_count)
		probe_next_cell(group);
	else
		return false;
	return true;
}

/* Fills `positions` with those of the visitor's candidates, which leave out the visitor. */
static size_t candidate_positions(struct probe_group *group, size_t visitor, uint32_t *positions)
{
	struct shortlist *list = &group->candidates[visitor];
	size_t count = is_sample(group) ? shortlist_sorted_numbers(list, positions)
					: shortlist_numbers(list, positions);
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		positions[kept] = positions[i];
		kept += positions[i] != group->positions[visitor];
	}
	return kept;
}

size_t probe_group_candidates(struct probe_group *group, size_t visitor, uint32_t *nodes)
{
	size_t count = candidate_positions(group, visitor, nodes);

	for (size_t i = 0; i < count; i++)
		nodes[i] = group->cells->nodes[nodes[i]];
	return count;
}

double probe_group_reach(const struct probe_group *group, size_t visitor)
{
	return group->reaches[visitor];
}

size_t probe_group_probes_needed(struct probe_group *group, double share)
{
	const struct partition *cells = &group->cells->levels[LEVEL_CELLS];
	size_t found_at[MAX_PROBES] = {0}, wanted = 0, found = 0;
	uint32_t positions[MAX_LINKS + 1];
	struct choice choice;

	for (size_t visitor = 0; visitor < group->count; visitor++) {
		size_t count =
			MIN(JUDGED_NEIGHBORS, candidate_positions(group, visitor, positions));

		find_near_cells(group, partition_find(cells, group->positions[visitor]),
				MAX_PROBES);
		choose_cells(group, visitor, 1, MAX_PROBES, &choice);
		wanted += count;
		for (size_t i = 0; i < count; i++)
			for (size_t cell = partition_find(cells, positions[i]), j = 0;
			     j < choice.count; j++)
				found_at[j] += choice.cells[j] == cell;
	}
	for (size_t probes = 1; probes <= MAX_PROBES; probes++) {
		found += found_at[probes - 1];
		if ((double)found >= share * (double)wanted)
			return MAX(probes, MIN_PROBES);
	}
	return 0;
}
