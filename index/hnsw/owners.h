/* Which node holds each part of each owner, and which node has a given row. */
#pragma once

#include "index/hnsw/graph.h"

/* These are exclusive, and do what hnsw_add and hnsw_remove promise. */
int owners_add(struct graph *graph, uint32_t owner, const float *vectors, size_t parts,
	       struct error *err);
void owners_remove(struct graph *graph, uint32_t owner);

/* Room for `parts` more entries of this owner. */
int owners_reserve(struct graph *graph, uint32_t owner, size_t parts, struct error *err);
/* Gives the owner a part after `previous`, or its first if that is 0. Returns the entry. */
uint32_t owners_append(struct graph *graph, uint32_t owner, uint32_t previous, uint32_t node);
size_t owners_count_parts(const struct graph *graph, uint32_t owner);

bool graph_node_has_code(const struct graph *graph, uint32_t node, struct vector_code code);
/* The node with this very row, or 0. */
uint32_t code_table_find(const struct graph *graph, struct vector_code code);
/* Room for `count` more calls of the next two. */
int code_table_reserve(struct graph *graph, size_t count, struct error *err);
/* Lets the node be found by the row that it has. */
void code_table_add(struct graph *graph, uint32_t node);
/* The same, after giving it this row. */
void code_table_copy_and_add(struct graph *graph, uint32_t node, struct vector_code code);
