/*
 * Answering a query: a walk where that is cheaper and can be trusted, and otherwise the scan.
 *
 * The choice rests only on what a saved graph keeps, so a loaded index chooses as the saved one
 * did.
 */
#include "index/finalists.h"
#include "index/owners.h"
#include "index/walk.h"

#include <stdlib.h>

/* So few vectors are always scanned. */
#define SMALL_SCAN 1024
/* The graph is not trusted while more than one node in this many waits for work. */
#define BACKLOG_SHARE 8
/* Rejected candidates that a pool may hold. Beyond this, keeping it sorted costs too much. */
#define MOST_REJECTED 4096

struct costs {
	size_t scan;	    /* rows that the scan would read */
	double selectivity; /* the share of the owners that match */
};

static struct costs weigh(const struct search *search)
{
	const struct graph *graph = search->graph;
	const struct hnsw_query *query = search->query;
	size_t matches = 0;

	if (!query->allowed)
		return (struct costs){graph->entry_count, 1};
	for (size_t i = 0; i < query->allowed_words && i * 64 < graph->owner_end; i++)
		if (query->allowed[i])
			matches += (size_t)__builtin_popcountll(query->allowed[i]);
	double share =
		matches < graph->owner_count ? (double)matches / (double)graph->owner_count : 1;
	return (struct costs){(size_t)(share * graph->entry_count), share};
}

/* The steps of a walk that cost as much as the scan. A step reads scattered rows, and sorts. */
static size_t affordable_steps(const struct search *search, struct costs costs)
{
	return costs.scan / (search->graph->config.max_neighbors + 8);
}

static bool walk_pays(const struct search *search, struct costs costs, size_t width)
{
	const struct graph *graph = search->graph;
	size_t backlog = (size_t)graph->waiting_count + graph->removed_count;

	if (search->query->exact || costs.scan <= SMALL_SCAN ||
	    backlog * BACKLOG_SHARE > graph->linked_count)
		return false;
	/* A walk takes about a step for each candidate that it keeps, accepted or not. */
	double steps = (double)width / costs.selectivity;
	return steps * 1.25 < (double)affordable_steps(search, costs) &&
	       steps - (double)width < MOST_REJECTED / 2.0;
}

static void add_node(struct search *search, uint32_t node, double estimate)
{
	const struct graph *graph = search->graph;
	double low =
		codec_likely_low(&graph->codec, search->probe, node_row(graph, node), estimate);

	for (uint32_t at = node_at(graph, node)->first_entry; at;
	     at = entry_at(graph, at)->next_twin)
		if (query_allows(search->query, entry_at(graph, at)->owner))
			finalists_add(&search->finalists, entry_at(graph, at), low);
}

/* This goes before the walk, so that a node that is linked meanwhile is met at least once. */
static void add_waiting(struct search *search)
{
	const struct graph *graph = search->graph;
	const struct queue *queue = &graph->waiting;

	for (size_t place = queue->start; place < queue->end; place++) {
		uint32_t node = link_read(queue_place(queue, place));

		if (node)
			add_node(search, node,
				 codec_estimate(&graph->codec, search->probe,
						node_row(graph, node)));
	}
}

/* Returns 1 if the walk ended in time with a pool that can be trusted. */
static int add_walked(struct search *search, size_t width, size_t most_steps, struct error *err)
{
	struct graph *graph = search->graph;
	const struct hnsw_query *query = search->query;
	bool filtered = query->allowed || query->excluded != HNSW_NO_OWNER;
	size_t capacity = width + 1 + (filtered ? MOST_REJECTED : 0);
	CLEANUP(walker_release) struct walker *walker = walker_acquire(graph, capacity);

	if (!walker)
		return error_nomem(err);
	uint32_t start = walk_descend(walker, search->probe, 0);
	walk_begin(walker, search->probe, width, filtered ? query : NULL);
	walk_seed(walker, start);
	walk_seed(walker, link_read(&graph->root));
	/* A stored copy of the query is the best start there can be. */
	walk_seed(walker, rows_find(graph, search->probe));
	if (!walk_level(walker, 0, most_steps) || walker->accepted < width ||
	    walk_is_blurred(walker))
		return 0;
	for (size_t i = 0; i < walker->count; i++)
		if (!walker->pool[i].rejected)
			add_node(search, walker->pool[i].node, walker->pool[i].estimate);
	return 1;
}

static int answer(struct search *search, struct hnsw_hit *hits, struct error *err)
{
	struct costs costs = weigh(search);
	size_t width = search->query->ef > search->k ? search->query->ef : search->k;

	/* A pool can hold too few owners, if they have many parts. */
	for (; walk_pays(search, costs, width); width *= 4) {
		add_waiting(search);
		int rc = add_walked(search, width, affordable_steps(search, costs), err);
		if (rc == 0)
			break;
		if (rc > 0)
			rc = finalists_rank(search, hits, err);
		if (rc < 0 || (size_t)rc == search->k)
			return rc;
	}
	search->finalists.count = 0;
	scan_matches(search);
	return finalists_rank(search, hits, err);
}

int hnsw_search(struct hnsw *index, const struct hnsw_query *query,
		const struct vector_source *source, struct hnsw_hit *hits, struct error *err)
{
	struct graph *graph = index->graph;
	size_t k = query->k < graph->owner_count ? query->k : graph->owner_count;
	int rc = codec_check(query->vector, graph->config.dimension, err);

	if (rc < 0 || k == 0)
		return rc;
	CLEANUP(free_pointer) void *probe = malloc(graph->codec.row_size);
	if (!probe)
		return error_nomem(err);
	codec_encode(&graph->codec, query->vector, probe);

	struct search search = {graph, query, source, probe, .k = k};
	rc = answer(&search, hits, err);
	finalists_finish(&search.finalists);
	return rc;
}
