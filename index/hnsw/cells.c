#include "index/hnsw/cells.h"

#include "index/codes/kernels.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* The centroids are trained on about this many nodes each. */
#define SAMPLES_PER_CENTROID 64
#define NODES_PER_TASK 512
#define CENTROIDS_PER_TASK 16
#define MAX_PARTS_OF_ONE UINT16_MAX

enum phase {
	PHASE_NONE,
	PHASE_SEED,
	PHASE_LABEL_SAMPLE,
	PHASE_AVERAGE,
	PHASE_LABEL_SAMPLE_AGAIN,
	PHASE_AVERAGE_AGAIN,
	PHASE_LABEL_ALL,
};

static size_t count_regions(size_t nodes)
{
	size_t cells = howmany(nodes, CELL_NODES);

	return cells > MAX_UNDIVIDED_CELLS ? (size_t)sqrt((double)cells) : 1;
}

bool cells_init(struct cells *cells, const struct graph *graph, size_t capacity)
{
	size_t regions = count_regions(capacity);
	const size_t most[PARTITION_LEVELS] = {1, regions, capacity / CELL_NODES + regions};

	*cells = (struct cells){graph, reallocarray(NULL, capacity, sizeof(*cells->nodes)),
				.capacity = capacity,
				.labels = reallocarray(NULL, capacity, sizeof(*cells->labels)),
				.sorted = reallocarray(NULL, capacity, sizeof(*cells->sorted))};
	for (enum partition_level level = 0; level < PARTITION_LEVELS; level++) {
		struct partition *partition = &cells->levels[level];

		partition->starts = calloc(most[level] + 1, sizeof(uint32_t));
		partition->first_children = calloc(most[level] + 1, sizeof(uint32_t));
		if (!partition->starts || !partition->first_children ||
		    !code_block_init(&partition->centroids, &graph->quantizer, most[level]))
			return false;
	}
	return cells->nodes && cells->labels && cells->sorted;
}

static void free_labels(struct cells *cells)
{
	free(cells->labels);
	free(cells->sorted);
	cells->labels = NULL;
	cells->sorted = NULL;
}

void cells_finish(struct cells *cells)
{
	for (enum partition_level level = 0; level < PARTITION_LEVELS; level++) {
		free(cells->levels[level].starts);
		free(cells->levels[level].first_children);
		code_block_finish(&cells->levels[level].centroids);
	}
	free_labels(cells);
	free(cells->nodes);
}

size_t cells_memory(const struct cells *cells)
{
	return cells->capacity *
		       (sizeof(*cells->nodes) + sizeof(*cells->labels) + sizeof(*cells->sorted)) +
	       code_block_memory(&cells->levels[LEVEL_CELLS].centroids);
}

/* The last of `count` rising bounds that is not above the value. */
static uint32_t find_range(const uint32_t *bounds, size_t count, size_t value)
{
	size_t low = 0;

	for (; count > 1; count -= count / 2)
		low += bounds[low + count / 2] <= value ? count / 2 : 0;
	return (uint32_t)low;
}

uint32_t partition_find(const struct partition *partition, size_t position)
{
	return find_range(partition->starts, partition->count, position);
}

/* A part of the level above, which is being divided. */
struct parent {
	size_t start, end;
	size_t first_child, child_count;
	size_t stride; /* between the positions of its sample */
};

static struct parent parent_at(const struct cells *cells, size_t number)
{
	const struct partition *above = &cells->levels[cells->level - 1];
	struct parent parent = {
		above->starts[number], above->starts[number + 1], above->first_children[number],
		.child_count = above->first_children[number + 1] - above->first_children[number]};

	parent.stride = MAX(1, (parent.end - parent.start) /
				       MAX(1, parent.child_count * SAMPLES_PER_CENTROID));
	return parent;
}

/* A centroid starts as one of the nodes, and then is the mean of those that are labelled with it.
 */
static void set_centroid(struct cells *cells, size_t child, struct block_scratch *scratch)
{
	const struct partition *above = &cells->levels[cells->level - 1];
	struct parent parent =
		parent_at(cells, find_range(above->first_children, above->count, child));
	struct code_block *centroids = &cells->levels[cells->level].centroids;
	size_t label = child - parent.first_child, count = 0;
	uint32_t nodes[BLOCK_COLUMNS];

	if (cells->phase == PHASE_SEED) {
		size_t position =
			parent.start + label * (parent.end - parent.start) / parent.child_count;

		code_block_unpack(centroids, child, graph_codes(cells->graph),
				  &cells->nodes[position], 1);
		return;
	}
	for (size_t at = parent.start; at < parent.end && count < COUNT_OF(nodes);
	     at += parent.stride)
		if (cells->labels[at] == label)
			nodes[count++] = cells->nodes[at];
	if (count == 0)
		return;
	code_block_unpack(&scratch->rows, 0, graph_codes(cells->graph), nodes, count);
	code_block_set_mean(centroids, child, &scratch->rows, count, scratch->sums);
}

/* Labels the nodes at up to BLOCK_ROWS positions with their nearest centroids. */
static void label_some(struct cells *cells, const struct parent *parent, const size_t *positions,
		       size_t count, struct block_scratch *scratch)
{
	uint32_t nodes[BLOCK_ROWS], rows[BLOCK_ROWS];
	double least[BLOCK_ROWS];
	block_estimates estimates;

	for (uint32_t i = 0; i < count; i++) {
		nodes[i] = cells->nodes[positions[i]];
		rows[i] = i;
		least[i] = INFINITY;
		cells->labels[positions[i]] = 0;
	}
	code_block_unpack(&scratch->rows, 0, graph_codes(cells->graph), nodes, count);
	for (size_t first = 0; first < parent->child_count; first += BLOCK_COLUMNS) {
		size_t columns = MIN(BLOCK_COLUMNS, parent->child_count - first);

		code_block_estimate(&scratch->rows, rows, count,
				    &cells->levels[cells->level].centroids,
				    parent->first_child + first, columns, estimates);
		for (size_t i = 0; i < count; i++) {
			uint8_t below[BLOCK_COLUMNS];
			size_t found = kernels->find_below(estimates[i], columns, least[i], below);

			for (size_t j = 0; j < found; j++) {
				bool is_nearer = estimates[i][below[j]] < least[i];

				least[i] = is_nearer ? estimates[i][below[j]] : least[i];
				cells->labels[positions[i]] = is_nearer
								      ? (uint16_t)(first + below[j])
								      : cells->labels[positions[i]];
			}
		}
	}
}

static void label_range(struct cells *cells, size_t start, size_t end,
			struct block_scratch *scratch)
{
	while (start < end) {
		struct parent parent =
			parent_at(cells, partition_find(&cells->levels[cells->level - 1], start));
		size_t stride = cells->phase == PHASE_LABEL_ALL ? 1 : parent.stride;
		size_t at = parent.start + roundup(start - parent.start, stride);

		for (start = MIN(end, parent.end); at < start;) {
			size_t positions[BLOCK_ROWS], count = 0;

			for (; at < start && count < BLOCK_ROWS; at += stride)
				positions[count++] = at;
			label_some(cells, &parent, positions, count, scratch);
		}
	}
}

static bool sets_centroids(enum phase phase)
{
	return phase == PHASE_SEED || phase == PHASE_AVERAGE || phase == PHASE_AVERAGE_AGAIN;
}

void cells_do_task(struct cells *cells, size_t task, struct block_scratch *scratch)
{
	if (!sets_centroids(cells->phase)) {
		label_range(cells, task * NODES_PER_TASK,
			    MIN(cells->count, (task + 1) * NODES_PER_TASK), scratch);
		return;
	}
	size_t end = MIN(cells->levels[cells->level].count, (task + 1) * CENTROIDS_PER_TASK);
	for (size_t child = task * CENTROIDS_PER_TASK; child < end; child++)
		set_centroid(cells, child, scratch);
}

/* Goes down a level, and gives each part above its share of the new ones. */
static void begin_level(struct cells *cells)
{
	struct partition *above = &cells->levels[cells->level],
			 *partition = &cells->levels[++cells->level];

	for (size_t i = 0; i < above->count; i++) {
		size_t nodes = above->starts[i + 1] - above->starts[i];
		size_t parts = cells->level == LEVEL_REGIONS ? count_regions(nodes)
							     : howmany(nodes, CELL_NODES);

		partition->count += MIN(parts, MAX_PARTS_OF_ONE);
		above->first_children[i + 1] = (uint32_t)partition->count;
	}
	cells->phase = PHASE_SEED;
}

/* A counting sort of each parent's nodes by their labels. */
static void sort_by_labels(struct cells *cells)
{
	struct partition *partition = &cells->levels[cells->level];
	uint32_t *next = partition->first_children,
		 *unsorted = cells->nodes; /* the first is free until the next level */

	for (size_t i = 0; i < cells->levels[cells->level - 1].count; i++) {
		struct parent parent = parent_at(cells, i);

		for (size_t at = parent.start; at < parent.end; at++)
			partition->starts[parent.first_child + cells->labels[at] + 1]++;
		for (size_t child = parent.first_child;
		     child < parent.first_child + parent.child_count; child++) {
			next[child] = partition->starts[child];
			partition->starts[child + 1] += partition->starts[child];
		}
		for (size_t at = parent.start; at < parent.end; at++)
			cells->sorted[next[parent.first_child + cells->labels[at]]++] =
				unsorted[at];
	}
	next[0] = 0;
	cells->nodes = cells->sorted;
	cells->sorted = unsorted;
}

static void make_one_part(struct partition *partition, size_t nodes)
{
	partition->count = 1;
	partition->starts[1] = (uint32_t)nodes;
}

size_t cells_next_phase(struct cells *cells)
{
	if (cells->phase == PHASE_NONE) {
		make_one_part(&cells->levels[LEVEL_WHOLE], cells->count);
		if (count_regions(cells->count) == 1)
			make_one_part(&cells->levels[++cells->level], cells->count);
		begin_level(cells);
	} else if (cells->phase == PHASE_LABEL_ALL) {
		sort_by_labels(cells);
		if (cells->level == LEVEL_CELLS) {
			free_labels(cells);
			return 0;
		}
		begin_level(cells);
	} else {
		cells->phase++;
	}
	return sets_centroids(cells->phase)
		       ? howmany(cells->levels[cells->level].count, CENTROIDS_PER_TASK)
		       : howmany(cells->count, NODES_PER_TASK);
}
