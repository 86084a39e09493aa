/* The index as its callers see it: its life, its backlog, and starting afresh. */
#include "index/base/clock.h"
#include "index/hnsw/jobs.h"
#include "index/hnsw/owners.h"

#include <stdlib.h>

#define WORK_NANOSECONDS 1000000
/* Rows are widened when more than one linked node in this many is blurred. */
#define BLURRED_SHARE 16
#define LEAST_BLURRED 64
/* The graph is rebuilt when fewer than one slot in this many is in use. */
#define SPARSE_SHARE 4
#define LEAST_SPARSE_SLOTS 1024

int index_create(const struct hnsw_config *config, bool wide, struct hnsw **out, struct error *err)
{
	struct hnsw *index = calloc(1, sizeof(*index));
	pthread_rwlockattr_t attributes;

	if (!index)
		return error_nomem(err);
	/* Or else workers, whose jobs overlap, would keep a writer out for good. */
	pthread_rwlockattr_init(&attributes);
	pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
	pthread_rwlock_init(&index->shape, &attributes);
	pthread_rwlockattr_destroy(&attributes);

	int rc = graph_create(config, wide, &index->shape, &index->graph, err);
	if (rc < 0) {
		hnsw_destroy(index);
		return rc;
	}
	*out = index;
	return 0;
}

int hnsw_create(const struct hnsw_config *config, struct hnsw **out, struct error *err)
{
	return index_create(config, false, out, err);
}

void hnsw_destroy(struct hnsw *index)
{
	if (!index)
		return;
	graph_destroy(index->graph);
	pthread_rwlock_destroy(&index->shape);
	free(index);
}

int hnsw_add(struct hnsw *index, uint32_t owner, const float *vectors, size_t parts,
	     struct error *err)
{
	return owners_add(index->graph, owner, vectors, parts, err);
}

void hnsw_remove(struct hnsw *index, uint32_t owner)
{
	owners_remove(index->graph, owner);
}

/* Keeps hnsw_rebuild from replacing the graph, and its counts from changing, while it is read. */
static size_t read_counts(const struct hnsw *index, size_t (*read)(const struct graph *graph))
{
	pthread_rwlock_t *shape = (pthread_rwlock_t *)&index->shape;

	pthread_rwlock_rdlock(shape);
	pthread_mutex_lock(&index->graph->queue);
	size_t result = read(index->graph);
	pthread_mutex_unlock(&index->graph->queue);
	pthread_rwlock_unlock(shape);
	return result;
}

static size_t count_backlog(const struct graph *graph)
{
	return (size_t)graph->waiting_count + graph->removed_count + sweep_backlog(graph);
}

size_t hnsw_backlog(const struct hnsw *index)
{
	return read_counts(index, count_backlog);
}

static size_t count_memory(const struct graph *graph)
{
	return sizeof(struct hnsw) + graph->array_memory + graph->walker_memory;
}

size_t hnsw_memory(const struct hnsw *index)
{
	return read_counts(index, count_memory);
}

/* Repairs go first: new nodes should be linked into a whole graph. */
static int do_job(struct graph *graph, struct error *err)
{
	CLEANUP(walker_release)
	struct walker *walker = walker_acquire(graph, walk_capacity(graph, insert_width(graph)));

	if (!walker)
		return error_nomem(err);
	return repair_next(walker) || sweep_next(walker) || insert_next(walker);
}

int hnsw_work(struct hnsw *index, struct error *err)
{
	int64_t deadline = clock_nanoseconds(CLOCK_MONOTONIC) + WORK_NANOSECONDS;
	int worked = 0;

	if (hnsw_backlog(index) == 0)
		return 0;
	do {
		pthread_rwlock_rdlock(&index->shape);
		int rc = do_job(index->graph, err);
		pthread_rwlock_unlock(&index->shape);
		if (rc <= 0)
			return rc < 0 ? rc : worked;
		worked = 1;
	} while (clock_nanoseconds(CLOCK_MONOTONIC) < deadline);
	return worked;
}

static bool is_blurred(const struct graph *graph)
{
	return !graph->codec.wide &&
	       graph->blur_counts[BLUR_FINE] > LEAST_BLURRED + graph->linked_count / BLURRED_SHARE;
}

static size_t count_reasons_to_recode(const struct graph *graph)
{
	size_t used = (size_t)graph->linked_count + graph->waiting_count;
	bool sparse = graph->node_end > LEAST_SPARSE_SLOTS && used * SPARSE_SHARE < graph->node_end;
	bool births_running_out = graph->births > MAX_SLOTS;

	return (size_t)is_blurred(graph) + sparse + births_running_out;
}

bool hnsw_needs_rebuild(const struct hnsw *index)
{
	return read_counts(index, count_reasons_to_recode) != 0;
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

/* Links chosen on blurred rows are not worth keeping, and a sparse graph is quick to build anew. */
int hnsw_rebuild(struct hnsw *index, const struct vector_source *source, struct error *err)
{
	struct graph *old = index->graph, *fresh = NULL;
	bool wide = is_blurred(old) || (old->codec.wide && old->entry_count > LEAST_SPARSE_SLOTS);
	int rc = graph_create(&old->config, wide, &index->shape, &fresh, err);

	for (uint32_t owner = 0; rc == 0 && owner < old->owner_end; owner++)
		rc = copy_owner(fresh, old, owner, source, err);
	if (rc < 0) {
		graph_destroy(fresh);
		return rc;
	}
	pthread_rwlock_wrlock(&index->shape);
	index->graph = fresh;
	pthread_rwlock_unlock(&index->shape);
	graph_destroy(old);
	return 0;
}
