/*
 * Finding the nearest nodes to each of a group of near ones, its visitors. Each visitor probes the
 * cells whose centroids are nearest to it. A cell is read once for the whole group, and compared
 * with all its visitors at once.
 */
#pragma once

#include "index/hnsw/cells.h"
#include "index/hnsw/workspace.h"

#define GROUP_VISITORS 1024
#define MAX_PROBES 96
/* A cell of more nodes than this is a tight cluster that k-means could not divide. */
#define MAX_PROBED_CELL_NODES ((size_t)32 * CELL_NODES)

struct probe_group;

/* It finds `width` candidates for each visitor. NULL if memory ran out. */
struct probe_group *probe_group_create(const struct cells *cells, size_t width);
void probe_group_destroy(struct probe_group *group);
/* For other work, between two groups. */
struct block_scratch *probe_group_scratch(struct probe_group *group);

/*
 * Starts on the visitors at these rising positions among the cells' nodes. Each probes this many
 * cells, or with SIZE_MAX all of them.
 */
void probe_group_start(struct probe_group *group, const uint32_t *positions, size_t count,
		       size_t probes);
/* Does a fraction of a millisecond of the work. Returns false if there was none left. */
bool probe_group_step(struct probe_group *group);

/* Once the work is done: puts a visitor's candidates in `nodes`, and returns how many they are. */
size_t probe_group_candidates(struct probe_group *group, size_t visitor, uint32_t *nodes);
/* The estimate from the visitor's cell to one that is a few thousand nodes away. */
double probe_group_reach(const struct probe_group *group, size_t visitor);
/*
 * Once a group has probed all cells: how many probes would have found this share of each visitor's
 * nearest few, or 0 if that takes more than MAX_PROBES.
 */
size_t probe_group_probes_needed(struct probe_group *group, double share);
