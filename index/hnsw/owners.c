/*
 * Owners, their refs, and the hash table of codes. A node is in the table while it has a ref and a
 * code; while loading, it has refs before it has a code.
 */
#include "index/hnsw/owners.h"

#include <xxhash.h>

static uint32_t *bucket_of(const struct graph *graph, struct vector_code code)
{
	uint64_t hash = 0;

	for (enum precision precision = 0; precision < PRECISION_COUNT; precision++)
		hash = hash * 3 +
		       XXH3_64bits(code.halves[precision], graph->quantizer.half_sizes[precision]);
	return (uint32_t *)graph->buckets.data + (hash & (graph->bucket_count - 1));
}

static void add_to_bucket(struct graph *graph, uint32_t node)
{
	uint32_t *bucket = bucket_of(graph, graph_node_code(graph, node));

	graph_node(graph, node)->next = *bucket;
	*bucket = node;
}

bool graph_node_has_code(const struct graph *graph, uint32_t node, struct vector_code code)
{
	for (enum precision precision = 0; precision < PRECISION_COUNT; precision++)
		if (memcmp(graph_node_code(graph, node).halves[precision], code.halves[precision],
			   graph->quantizer.half_sizes[precision]) != 0)
			return false;
	return true;
}

uint32_t code_table_find(const struct graph *graph, struct vector_code code)
{
	uint32_t node = graph->bucket_count ? *bucket_of(graph, code) : 0;

	while (node && !graph_node_has_code(graph, node, code))
		node = graph_node(graph, node)->next;
	return node;
}

int code_table_reserve(struct graph *graph, size_t count, struct error *err)
{
	size_t buckets = graph->bucket_count ? graph->bucket_count : 8;

	while (buckets < graph->hashed_count + count)
		buckets *= 2;
	if (buckets == graph->bucket_count)
		return 0;
	if (!region_reserve(&graph->buckets, buckets * sizeof(uint32_t)))
		return error_nomem(err);
	graph->bucket_count = buckets;
	memset(graph->buckets.data, 0, buckets * sizeof(uint32_t));
	for (uint32_t node = 1; node < graph->node_end; node++)
		if (graph_node(graph, node)->is_hashed)
			add_to_bucket(graph, node);
	return 0;
}

void code_table_add(struct graph *graph, uint32_t node)
{
	assert(!graph_node(graph, node)->is_hashed);
	add_to_bucket(graph, node);
	graph_node(graph, node)->is_hashed = true;
	graph->hashed_count++;
}

void code_table_copy_and_add(struct graph *graph, uint32_t node, struct vector_code code)
{
	for (enum precision precision = 0; precision < PRECISION_COUNT; precision++)
		memcpy(graph_node_code(graph, node).halves[precision], code.halves[precision],
		       graph->quantizer.half_sizes[precision]);
	code_table_add(graph, node);
}

static void code_table_remove(struct graph *graph, uint32_t node)
{
	assert(graph_node(graph, node)->is_hashed);
	uint32_t *from = bucket_of(graph, graph_node_code(graph, node));

	while (*from != node)
		from = &graph_node(graph, *from)->next;
	*from = graph_node(graph, node)->next;
	graph_node(graph, node)->is_hashed = false;
	graph->hashed_count--;
}

int owners_reserve(struct graph *graph, uint32_t owner, size_t parts, struct error *err)
{
	size_t refs = (size_t)graph->vector_count + 1 + parts, owners = (size_t)owner + 1;

	if (owner == HNSW_NO_OWNER || parts > MAX_SLOTS || refs > MAX_SLOTS)
		return error_set(err, EFBIG, "an index holds at most %u vectors", MAX_SLOTS - 1);
	if (!region_reserve(&graph->refs, refs * sizeof(struct vector_ref)) ||
	    !region_reserve(&graph->ties, refs * sizeof(struct ref_ties)) ||
	    !region_reserve(&graph->owners, owners * sizeof(uint32_t)))
		return error_nomem(err);
	for (; graph->owner_end < owners; graph->owner_end++)
		((uint32_t *)graph->owners.data)[graph->owner_end] = 0;
	return 0;
}

/* The array has room for every ref, but a large one takes no memory past its end. */
static struct ref_ties *edit_ties(struct graph *graph, uint32_t ref)
{
	struct ref_ties *ties = graph->ties.data;

	for (; graph->ties_end <= ref; graph->ties_end++)
		ties[graph->ties_end] = (struct ref_ties){0};
	return &ties[ref];
}

uint32_t owners_append(struct graph *graph, uint32_t owner, uint32_t previous, uint32_t node)
{
	uint32_t ref = graph->free_ref, duplicate = graph_node(graph, node)->first_ref;

	if (ref)
		graph->free_ref = graph_ref(graph, ref)->node;
	else
		ref = graph->ref_end++;
	graph->vector_count++;
	*graph_ref(graph, ref) = (struct vector_ref){owner, node};
	if (duplicate) {
		edit_ties(graph, ref)->next_duplicate = duplicate;
		edit_ties(graph, duplicate)->previous_duplicate = ref;
	}
	graph_node(graph, node)->first_ref = ref;

	if (previous) {
		edit_ties(graph, ref)->part = graph_ref_ties(graph, previous).part + 1;
		edit_ties(graph, previous)->next_part = ref;
	} else {
		((uint32_t *)graph->owners.data)[owner] = ref;
		graph->owner_count++;
	}
	return ref;
}

size_t owners_count_parts(const struct graph *graph, uint32_t owner)
{
	size_t parts = 0;

	for (uint32_t at = graph_first_ref_of_owner(graph, owner); at;
	     at = graph_ref_ties(graph, at).next_part)
		parts++;
	return parts;
}

/* Frees a ref, and deletes its node if that was the last. */
static void drop_ref(struct graph *graph, uint32_t number)
{
	struct vector_ref *ref = graph_ref(graph, number);
	struct ref_ties ties = graph_ref_ties(graph, number);
	struct graph_node *node = graph_node(graph, ref->node);

	if (ties.next_duplicate)
		edit_ties(graph, ties.next_duplicate)->previous_duplicate = ties.previous_duplicate;
	if (ties.previous_duplicate)
		edit_ties(graph, ties.previous_duplicate)->next_duplicate = ties.next_duplicate;
	else
		node->first_ref = ties.next_duplicate;
	if (number < graph->ties_end)
		*edit_ties(graph, number) = (struct ref_ties){0};
	if (!node->first_ref) {
		if (node->is_hashed)
			code_table_remove(graph, ref->node);
		graph_delete_node(graph, ref->node);
	}
	*ref = (struct vector_ref){.node = graph->free_ref};
	graph->free_ref = number;
	graph->vector_count--;
}

void owners_remove(struct graph *graph, uint32_t owner)
{
	uint32_t ref = graph_first_ref_of_owner(graph, owner);

	if (!ref)
		return;
	if (owner < graph->unrestored_end && bit_test(graph->unrestored, owner))
		bit_flip(graph->unrestored, owner);
	((uint32_t *)graph->owners.data)[owner] = 0;
	graph->owner_count--;
	while (ref) {
		uint32_t next = graph_ref_ties(graph, ref).next_part;

		drop_ref(graph, ref);
		ref = next;
	}
}

/* Returns the node with this vector's code. A new one goes in the insert queue. */
static uint32_t find_or_add_node(struct graph *graph, const float *vector)
{
	quantizer_encode(&graph->quantizer, vector, graph->scratch_code);

	uint32_t node = code_table_find(graph, graph->scratch_code);
	if (!node) {
		node = graph_new_node(graph);
		code_table_copy_and_add(graph, node, graph->scratch_code);
		graph_enqueue(graph, node);
	}
	return node;
}

int owners_add(struct graph *graph, uint32_t owner, const float *vectors, size_t parts,
	       struct error *err)
{
	size_t dimension = graph->config.dimension;
	int rc = owners_reserve(graph, owner, parts, err);

	if (rc == 0)
		rc = quantizer_check_finite(vectors, parts * dimension, err);
	if (rc == 0)
		rc = code_table_reserve(graph, parts, err);
	if (rc == 0)
		rc = graph_reserve(graph, parts, err);
	if (rc < 0)
		return rc;

	/* Nothing can fail from here on. */
	owners_remove(graph, owner);
	uint32_t ref = 0;
	for (size_t part = 0; part < parts; part++)
		ref = owners_append(graph, owner, ref,
				    find_or_add_node(graph, vectors + part * dimension));
	graph_update_memory_use(graph);
	return 0;
}
