/*
 * A saved graph has no codes. This computes them again from the vectors, after load.c has read the
 * links.
 */
#include "index/base/parallel.h"
#include "index/hnsw/owners.h"

#include <stdlib.h>

#define VALUES_PER_THREAD ((size_t)128 << 10)
#define OWNERS_PER_CHUNK 32

struct restoration {
	struct graph *graph;
	const uint32_t *owners;
	uint32_t *nodes; /* of each owner whose code was set, or 0 */
	size_t count;
	vector_reader *read;
	void *context;
	_Atomic size_t next;
};

/* Whether the saved graph has this owner with this many parts, and it still lacks its codes. */
static bool is_unrestored(const struct graph *graph, uint32_t owner, size_t parts)
{
	return owner < graph->unrestored_end && bit_test(graph->unrestored, owner) &&
	       owners_count_parts(graph, owner) == parts;
}

/*
 * Returns false if a part shares its node with one that was restored before, and their codes now
 * differ.
 */
static bool restore_codes(struct graph *graph, uint32_t owner, const float *vectors)
{
	for (uint32_t at = graph_first_ref_of_owner(graph, owner); at;
	     at = graph_ref_ties(graph, at).next_part) {
		uint32_t node = graph_ref(graph, at)->node;

		quantizer_encode(&graph->quantizer, vectors, graph->scratch_code);
		vectors += graph->config.dimension;
		if (!graph_node(graph, node)->is_hashed)
			code_table_copy_and_add(graph, node, graph->scratch_code);
		else if (!graph_node_has_code(graph, node, graph->scratch_code))
			return false;
	}
	return true;
}

int hnsw_restore(struct hnsw *index, uint32_t owner, const float *vectors, size_t parts,
		 struct error *err)
{
	struct graph *graph = index->graph;

	if (is_unrestored(graph, owner, parts)) {
		int rc = quantizer_check_finite(vectors, parts * graph->config.dimension, err);
		if (rc < 0)
			return rc;
		if (restore_codes(graph, owner, vectors)) {
			bit_flip(graph->unrestored, owner);
			return 0;
		}
	}
	return owners_add(graph, owner, vectors, parts, err);
}

/*
 * Sets the code of the owner's node, and returns the node. Returns 0 if it cannot, as for a node
 * with several refs, which two threads might write at once.
 */
static uint32_t encode_in_place(const struct restoration *job, uint32_t owner, float *vector)
{
	const struct graph *graph = job->graph;
	struct error ignored;

	if (!is_unrestored(graph, owner, 1))
		return 0;
	uint32_t node = graph_ref(graph, graph_first_ref_of_owner(graph, owner))->node;
	if (graph_node(graph, node)->is_hashed ||
	    graph_ref_ties(graph, graph_node(graph, node)->first_ref).next_duplicate ||
	    !job->read(job->context, owner, vector) ||
	    quantizer_check_finite(vector, graph->config.dimension, &ignored) < 0)
		return 0;
	quantizer_encode(&graph->quantizer, vector, graph_node_code(graph, node));
	return node;
}

/* Each thread runs this, and takes chunks of owners until none is left. */
static void encode_chunks(void *context)
{
	struct restoration *job = context;
	CLEANUP(free_pointer) float *vector = calloc(job->graph->config.dimension, sizeof(float));

	while (vector) {
		size_t at = atomic_fetch_add(&job->next, OWNERS_PER_CHUNK);

		if (at >= job->count)
			return;
		for (size_t i = at; i < at + OWNERS_PER_CHUNK && i < job->count; i++)
			job->nodes[i] = encode_in_place(job, job->owners[i], vector);
	}
}

void hnsw_restore_many(struct hnsw *index, uint32_t *owners, size_t count, vector_reader *read,
		       void *context)
{
	struct graph *graph = index->graph;
	CLEANUP(free_pointer) uint32_t *nodes = calloc(count + 1, sizeof(*nodes));
	struct restoration job = {graph, owners, nodes, count, read, context, .next = 0};

	if (!nodes)
		return;
	parallel_run(count * graph->config.dimension / VALUES_PER_THREAD, encode_chunks, &job);
	for (size_t i = 0; i < count; i++) {
		if (!nodes[i])
			continue;
		code_table_add(graph, nodes[i]);
		bit_flip(graph->unrestored, owners[i]);
		owners[i] = HNSW_NO_OWNER;
	}
}

void hnsw_load_end(struct hnsw *index)
{
	struct graph *graph = index->graph;

	for (uint32_t owner = 0; owner < graph->unrestored_end; owner++)
		if (bit_test(graph->unrestored, owner))
			owners_remove(graph, owner);
	free(graph->unrestored);
	graph->unrestored = NULL;
	graph->unrestored_end = 0;
	graph_update_memory_use(graph);
}
