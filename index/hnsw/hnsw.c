/* Creating the index, adding and removing owners, the counters, and working off the backlog. */
#include "index/base/clock.h"
#include "index/hnsw/jobs.h"
#include "index/hnsw/owners.h"
#include "index/hnsw/rebuild.h"

#include <stdlib.h>
#include <sys/param.h>

#define WORK_NANOSECONDS 1000000

int hnsw_create_with_codes(const struct hnsw_config *config, enum code_kind kind, struct hnsw **out,
			   struct error *err)
{
	struct hnsw *index = calloc(1, sizeof(*index));
	pthread_rwlockattr_t attributes;

	if (!index)
		return error_nomem(err);
	/* Writers go first. Otherwise workers, whose jobs overlap, would starve them. */
	pthread_rwlockattr_init(&attributes);
	pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
	pthread_rwlock_init(&index->resize_lock, &attributes);
	pthread_rwlockattr_destroy(&attributes);

	int rc = graph_create(config, kind, &index->resize_lock, &index->graph, err);
	if (rc < 0) {
		hnsw_destroy(index);
		return rc;
	}
	*out = index;
	return 0;
}

int hnsw_create(const struct hnsw_config *config, struct hnsw **out, struct error *err)
{
	return hnsw_create_with_codes(config, CODE_ROTATED, out, err);
}

void hnsw_destroy(struct hnsw *index)
{
	if (!index)
		return;
	if (index->graph)
		bulk_abandon(index->graph);
	graph_destroy(index->graph);
	graph_destroy(index->replacement);
	graph_destroy(index->retired);
	pthread_rwlock_destroy(&index->resize_lock);
	free(index);
}

int hnsw_add(struct hnsw *index, uint32_t owner, const float *vectors, size_t parts,
	     struct error *err)
{
	int rc = owners_add(index->graph, owner, vectors, parts, err);

	if (rc == 0)
		rebuild_follow_add(index, owner, vectors, parts);
	return rc;
}

void hnsw_remove(struct hnsw *index, uint32_t owner)
{
	owners_remove(index->graph, owner);
	if (index->replacement)
		owners_remove(index->replacement, owner);
}

/* Calls `read` with the locks that keep the graphs in place and their counts steady. */
static size_t read_counts(const struct hnsw *index, size_t (*read)(const struct hnsw *index))
{
	pthread_rwlock_t *resize_lock = (pthread_rwlock_t *)&index->resize_lock;

	lock_acquire_read(resize_lock);
	lock_acquire(&index->graph->state_lock);
	size_t result = read(index);
	lock_release(&index->graph->state_lock);
	lock_release_rwlock(resize_lock);
	return result;
}

static size_t count_backlog(const struct hnsw *index)
{
	const struct graph *graph = index->graph;
	size_t to_link_again = index->replacement ? graph->linked_count : 0;

	/* A round may have a last step to take after its last node. */
	return to_link_again + MAX(graph->waiting_count, graph->round != NULL) +
	       graph->unrepaired_count + sweep_backlog(graph);
}

size_t hnsw_backlog(const struct hnsw *index)
{
	return read_counts(index, count_backlog);
}

static size_t graph_memory(const struct graph *graph)
{
	return graph ? graph->array_memory + graph->workspace_memory : 0;
}

static size_t count_memory(const struct hnsw *index)
{
	return sizeof(*index) + graph_memory(index->graph) + graph_memory(index->replacement);
}

size_t hnsw_memory(const struct hnsw *index)
{
	return read_counts(index, count_memory);
}

static size_t count_code_bits(const struct hnsw *index)
{
	const struct quantizer *quantizer = &index->graph->quantizer;

	if (quantizer->kind == CODE_ROTATED)
		return quantizer->bits;
	return quantizer->kind == CODE_8_BIT ? 8 : 32;
}

unsigned hnsw_code_bits(const struct hnsw *index)
{
	return (unsigned)read_counts(index, count_code_bits);
}

static size_t count_reasons_to_rebuild(const struct hnsw *index)
{
	return index->replacement || rebuild_is_due(index->graph);
}

bool hnsw_needs_rebuild(const struct hnsw *index)
{
	return read_counts(index, count_reasons_to_rebuild) != 0;
}

/*
 * Returns 1 if it found a job. Repairs go first, so that new nodes are linked into a sound graph.
 */
static int do_job(struct graph *graph, bool more_is_coming, struct error *err)
{
	assert(!graph->unrestored);
	size_t width = MAX(insert_beam_width(graph), graph_max_links(graph, 0));
	CLEANUP(workspace_release)
	struct workspace *workspace = workspace_acquire(graph, beam_capacity(width));

	if (!workspace)
		return error_nomem(err);
	if (repair_next(workspace) || sweep_next(workspace))
		return 1;

	int rc = bulk_next(workspace, more_is_coming, err);
	return rc == 0 && !(more_is_coming && bulk_suits(graph)) ? insert_next(workspace) : rc;
}

static int work(struct hnsw *index, bool more_is_coming, struct error *err)
{
	int64_t deadline = clock_nanoseconds(CLOCK_MONOTONIC) + WORK_NANOSECONDS;
	int worked = 0;

	if (index->retired)
		graph_destroy(atomic_exchange(&index->retired, NULL));
	if (hnsw_backlog(index) == 0)
		return 0;
	do {
		lock_acquire_read(&index->resize_lock);
		int rc = do_job(index->graph, more_is_coming, err);
		lock_release_rwlock(&index->resize_lock);
		if (rc <= 0)
			return rc < 0 ? rc : worked;
		worked = 1;
	} while (clock_nanoseconds(CLOCK_MONOTONIC) < deadline);
	return worked;
}

int hnsw_work(struct hnsw *index, struct error *err)
{
	return work(index, false, err);
}

int hnsw_work_in_bulk(struct hnsw *index, struct error *err)
{
	return work(index, true, err);
}

static size_t count_bulk_work(const struct hnsw *index)
{
	const struct graph *graph = index->graph;

	return graph->round || graph->unrepaired_count || sweep_backlog(graph) ||
	       bulk_is_due(graph, true);
}

bool hnsw_has_bulk_work(const struct hnsw *index)
{
	return read_counts(index, count_bulk_work) != 0;
}

static size_t count_suits_bulk(const struct hnsw *index)
{
	return bulk_suits(index->graph) && !index->replacement && !rebuild_is_due(index->graph);
}

bool hnsw_suits_bulk(const struct hnsw *index)
{
	return read_counts(index, count_suits_bulk) != 0;
}
