/*
 * Dividing nodes into cells of near ones by k-means, for linking in bulk. Many nodes are first
 * divided into regions, and each of those into cells. The work comes in phases, whose tasks may run
 * side by side.
 */
#pragma once

#include "index/codes/block.h"
#include "index/hnsw/graph.h"

/* The mean size of a cell. */
#define CELL_NODES 96
/* Up to this many cells are in one region. */
#define MAX_UNDIVIDED_CELLS 128

/* One level of the division. Part i has the nodes at the positions starts[i] to starts[i + 1]. */
struct partition {
	size_t count;
	uint32_t *starts;
	uint32_t *first_children; /* the same, for its parts on the next level */
	struct code_block centroids;
};

enum partition_level {
	LEVEL_WHOLE,
	LEVEL_REGIONS,
	LEVEL_CELLS,
	PARTITION_LEVELS,
};

struct cells {
	const struct graph *graph;
	uint32_t *nodes; /* in the order of their parts */
	size_t count, capacity;
	struct partition levels[PARTITION_LEVELS];

	enum partition_level level; /* that is being made */
	unsigned phase;		    /* of that level */
	uint16_t *labels;	    /* by position: the node's part, among those of its parent */
	uint32_t *sorted;
};

/* What one thread needs to compare blocks of codes. */
struct block_scratch {
	struct code_block rows, columns;
	double *sums;
};

/* Makes room for up to `capacity` nodes. False if memory ran out. Finish it either way. */
bool cells_init(struct cells *cells, const struct graph *graph, size_t capacity);
void cells_finish(struct cells *cells);
size_t cells_memory(const struct cells *cells);

/*
 * Ends a phase once all its tasks are done, or starts the first once `nodes` is filled. Returns the
 * count of the next phase's tasks, or 0 when the cells are made.
 */
size_t cells_next_phase(struct cells *cells);
/* The scratch has BLOCK_COLUMNS rows at least. */
void cells_do_task(struct cells *cells, size_t task, struct block_scratch *scratch);

/* The part that a position is in. */
uint32_t partition_find(const struct partition *partition, size_t position);
