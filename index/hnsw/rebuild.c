/*
 * Rebuilding the index beside its use. The owners are copied into a replacement graph in order, a
 * few at a time, and the replacement then takes over.
 *
 * Invariant: below `copied_end`, the replacement has the same owners and vectors as the graph. It
 * has none from there on.
 *
 * No link is copied: those chosen on codes that were too coarse are poor, and a graph that is
 * mostly empty is quick to link again.
 */
#include "index/hnsw/rebuild.h"

#include "index/base/clock.h"
#include "index/hnsw/jobs.h"
#include "index/hnsw/owners.h"

#include <stdlib.h>

/* A step ends at whichever of these comes first. */
#define STEP_NANOSECONDS 2000000
#define STEP_OWNERS 1024
/* `copied_end` once the replacement is complete, so that it follows every later change. */
#define ALL_COPIED UINT32_MAX

/* Finer codes replace these when they cannot order the neighbors of over one node in this many. */
#define AMBIGUOUS_ONE_IN 16
#define MIN_AMBIGUOUS_NODES 64
/* A graph is sparse when fewer than one slot in this many is in use. */
#define SPARSE_ONE_IN 4
#define MIN_SPARSE_SLOTS 1024

static bool codes_are_too_coarse(const struct graph *graph)
{
	size_t tolerated = MIN_AMBIGUOUS_NODES + graph->linked_count / AMBIGUOUS_ONE_IN;

	return graph->quantizer.kind != CODE_FLOAT32 &&
	       graph->ambiguity_counts[AMBIGUITY_FINE] > tolerated;
}

bool rebuild_is_due(const struct graph *graph)
{
	size_t used = (size_t)graph->linked_count + graph->waiting_count;
	bool sparse = graph->node_end > MIN_SPARSE_SLOTS && used * SPARSE_ONE_IN < graph->node_end;
	bool link_order_running_out = graph->next_link_order > MAX_SLOTS;

	return codes_are_too_coarse(graph) || sparse || link_order_running_out;
}

static void set_graphs(struct hnsw *index, struct graph *graph, struct graph *replacement)
{
	lock_acquire_write(&index->resize_lock);
	/* Outside an exclusive call, searches read this pointer, so it must not be written. */
	if (index->graph != graph)
		index->graph = graph;
	index->replacement = replacement;
	lock_release_rwlock(&index->resize_lock);
	index->copied_end = 0;
}

void rebuild_follow_add(struct hnsw *index, uint32_t owner, const float *vectors, size_t parts)
{
	struct graph *replacement = index->replacement;
	struct error ignored;

	if (owner >= index->copied_end ||
	    owners_add(replacement, owner, vectors, parts, &ignored) == 0)
		return;
	/* Memory ran out. The caller's change stands, and the rebuild starts again later. */
	set_graphs(index, index->graph, NULL);
	graph_destroy(replacement);
}

/* A graph that is nearly empty starts afresh, since its next vectors may be of another sort. */
static enum code_kind next_code_kind(const struct graph *old)
{
	if (codes_are_too_coarse(old))
		return old->quantizer.kind == CODE_ROTATED ? CODE_8_BIT : CODE_FLOAT32;
	return old->vector_count > MIN_SPARSE_SLOTS ? old->quantizer.kind : CODE_ROTATED;
}

static int create_replacement(struct hnsw *index, struct error *err)
{
	struct graph *old = index->graph, *replacement = NULL;
	int rc = graph_create(&old->config, next_code_kind(old), &index->resize_lock, &replacement,
			      err);

	/* At its full size from the start, since growing it would hash every code in one step. */
	if (rc == 0)
		rc = code_table_reserve(replacement, old->hashed_count, err);
	if (rc < 0)
		graph_destroy(replacement);
	else
		set_graphs(index, old, replacement);
	return rc;
}

static int copy_owner(struct graph *to, const struct graph *from, uint32_t owner,
		      const struct vector_source *source, struct error *err)
{
	size_t parts = owners_count_parts(from, owner), dimension = from->config.dimension;

	if (parts == 0)
		return 0;
	CLEANUP(free_pointer) float *vectors = reallocarray(NULL, parts * dimension, sizeof(float));
	if (!vectors)
		return error_nomem(err);
	for (uint32_t part = 0; part < parts; part++) {
		const float *vector = source->fetch(source->context, owner, part, err);

		if (!vector)
			return error_result(err);
		memcpy(vectors + part * dimension, vector, dimension * sizeof(float));
	}
	return owners_add(to, owner, vectors, parts, err);
}

/* Returns 1 once every owner is copied. */
static int copy_some_owners(struct hnsw *index, const struct vector_source *source,
			    struct error *err)
{
	int64_t deadline = clock_nanoseconds(CLOCK_MONOTONIC) + STEP_NANOSECONDS;

	for (size_t count = 1; index->copied_end < index->graph->owner_end; count++) {
		int rc = copy_owner(index->replacement, index->graph, index->copied_end, source,
				    err);
		if (rc < 0)
			return rc;
		index->copied_end++;
		if (count == STEP_OWNERS || clock_nanoseconds(CLOCK_MONOTONIC) >= deadline)
			return 0;
	}
	index->copied_end = ALL_COPIED;
	return 1;
}

int hnsw_rebuild_step(struct hnsw *index, const struct vector_source *source, struct error *err)
{
	if (atomic_exchange(&index->copying, true))
		return 0;
	int rc = index->replacement ? 0 : create_replacement(index, err);
	if (rc == 0)
		rc = copy_some_owners(index, source, err);
	index->copying = false;
	return rc;
}

void hnsw_rebuild_finish(struct hnsw *index)
{
	struct graph *old = index->graph;

	if (index->copied_end != ALL_COPIED)
		return;
	assert(!index->copying && index->replacement->vector_count == old->vector_count);
	set_graphs(index, index->replacement, NULL);
	bulk_abandon(old);
	graph_destroy(atomic_exchange(&index->retired, old));
}
