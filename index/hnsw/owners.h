/*
 * Two maps: from each part of each owner to its node, and from a code to the node that has it. The
 * second is a hash table, through which equal vectors come to share a node. Only exclusive calls
 * change them.
 */
#pragma once

#include "index/hnsw/graph.h"

/* These two do what hnsw_add and hnsw_remove promise. */
int owners_add(struct graph *graph, uint32_t owner, const float *vectors, size_t parts,
	       struct error *err);
void owners_remove(struct graph *graph, uint32_t owner);

/* Makes room for `parts` more refs of this owner. */
int owners_reserve(struct graph *graph, uint32_t owner, size_t parts, struct error *err);
/*
 * Gives the owner a part after the ref `previous`, or its first part if that is 0. Returns the new
 * ref.
 */
uint32_t owners_append(struct graph *graph, uint32_t owner, uint32_t previous, uint32_t node);
size_t owners_count_parts(const struct graph *graph, uint32_t owner);

bool graph_node_has_code(const struct graph *graph, uint32_t node, struct vector_code code);
/* The node with exactly this code, or 0. */
uint32_t code_table_find(const struct graph *graph, struct vector_code code);
/* Makes room for `count` more nodes in the table. */
int code_table_reserve(struct graph *graph, size_t count, struct error *err);
/* Adds a node whose code is already set. */
void code_table_add(struct graph *graph, uint32_t node);
/* Sets the node's code, and adds it. */
void code_table_copy_and_add(struct graph *graph, uint32_t node, struct vector_code code);
