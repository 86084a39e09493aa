/* What the rest of the index needs of rebuild.c. hnsw.h declares the steps of a rebuild. */
#pragma once

#include "index/hnsw/graph.h"

/* Whether the graph no longer suits its data. */
bool rebuild_is_due(const struct graph *graph);
/* Exclusive. Repeats a successful hnsw_add in the replacement, if that needs it. */
void rebuild_follow_add(struct hnsw *index, uint32_t owner, const float *vectors, size_t parts);
