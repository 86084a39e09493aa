/*
 * Answering a query: a walk where that is cheaper and can be trusted, and otherwise the scan.
 *
 * The choice rests only on what a saved graph keeps, so a loaded index chooses as the saved one
 * did.
 */
#include "index/hnsw/beam_search.h"
#include "index/hnsw/owners.h"
#include "index/hnsw/rerank.h"

#include <math.h>
#include <stdlib.h>

/* So few vectors are always scanned. */
#define SMALL_SCAN 1024
/* The graph is not trusted while more than one node in this many waits for work. */
#define BACKLOG_SHARE 8
/* Rejected candidates that a pool may hold. Beyond this, keeping it sorted costs too much. */
#define MOST_REJECTED 4096

/* A walk's margin is a share of the squared distance. It grows with the root of `ef`. */
#define FULL_MARGIN 0.35
#define FULL_EF 196
#define MOST_WIDENING 8
/* `ef` is the width of the beam for up to this many hits. */
#define EF_HITS 10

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

static void add_node(struct search *search, uint32_t node, double low)
{
	const struct graph *graph = search->graph;

	for (uint32_t at = node_at(graph, node)->first_entry; at;
	     at = entry_at(graph, at)->next_twin)
		if (query_allows(search->query, entry_at(graph, at)->owner))
			finalists_add(&search->finalists, entry_at(graph, at), low);
}

/* This goes before the walk, so that a node that is linked meanwhile is met at least once. */
static void add_waiting(struct search *search)
{
	const struct queue *queue = &search->graph->waiting;

	for (size_t place = queue->start; place < queue->end; place++) {
		uint32_t node = link_read(queue_place(queue, place));
		double estimate;

		if (!node)
			continue;
		probe_estimate(search->probe, GRAIN_FINE, &node, 1, &estimate);
		add_node(search, node, probe_likely_low(search->probe, node, estimate));
	}
}

/* How many of those found could be hits. If an owner may have several parts, any could. */
static size_t count_contenders(const struct search *search, const struct candidate *found,
			       size_t count)
{
	const struct candidate *last = &found[search->k - 1];

	if (search->graph->entry_count != search->graph->owner_count)
		return count;
	double limit = distance_round(
		probe_bounds(search->probe, GRAIN_FINE, last->node, last->estimate).high);
	while (count > search->k &&
	       distance_round(probe_likely_low(search->probe, found[count - 1].node,
					       found[count - 1].estimate)) > limit)
		count--;
	return count;
}

static void add_found(struct search *search, const struct candidate *found, size_t count)
{
	const struct graph *graph = search->graph;

	count = count_contenders(search, found, count);
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(node_at(graph, found[i].node));
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(entry_at(graph, node_at(graph, found[i].node)->first_entry));
	for (size_t i = 0; i < count; i++)
		add_node(search, found[i].node,
			 probe_likely_low(search->probe, found[i].node, found[i].estimate));
}

/* Returns 0 if the walk took too long, came up short or was blurred, and 1 if it can be trusted. */
static int add_walked(struct search *search, struct walk *walk, struct error *err)
{
	struct graph *graph = search->graph;
	size_t capacity = walk_capacity(graph, walk->widest) + (walk->filter ? MOST_REJECTED : 0);
	CLEANUP(walker_release) struct walker *walker = walker_acquire(graph, capacity);

	if (!walker)
		return error_nomem(err);
	if (!walk->seeds[1]) {
		/* A stored copy of the query is the best start there can be. */
		walk->seeds[0] = rows_find(graph, walk->probe->row);
		walk->seeds[1] = walk_land(walker, walk->probe, search->query->entry_hint);
	}
	if (!walk_level(walker, walk) || walker->found_count < walk->width ||
	    walk_blur(walker, walk->probe) == BLUR_FINE)
		return 0;
	walk->seeds[1] = walker->found[0].node;
	add_found(search, walker->found, walker->found_count);
	return 1;
}

/*
 * The last candidates of a beam are its least reliable: the search stops before it has been all
 * round them, and quantization error decides which of them stay. So the beam must be wider than k.
 * The spare width that `ef` gives to ten hits grows with the square root of k, which keeps the
 * recall for one `ef` about the same at any k.
 */
static size_t beam_width_for(size_t k, size_t ef)
{
	if (k <= EF_HITS || ef <= EF_HITS)
		return ef > k ? ef : k;
	double spare = (double)(ef - EF_HITS) * sqrt((double)k / EF_HITS);
	return k + (size_t)fmin(spare, MAX_SLOTS);
}

static int answer(struct search *search, struct hnsw_hit *hits, struct error *err)
{
	const struct hnsw_query *query = search->query;
	struct costs costs = weigh(search);
	size_t effort = beam_width_for(search->k, query->ef);
	struct walk walk = {
		.probe = search->probe,
		.filter = query->allowed || query->excluded != HNSW_NO_OWNER ? query : NULL,
		.width = effort > BLUR_SAMPLE ? effort : BLUR_SAMPLE,
		.margin = FULL_MARGIN * sqrt(fmin((double)effort / FULL_EF, 1)),
		.most_steps = affordable_steps(search, costs),
	};

	while (walk_pays(search, costs, walk.width)) {
		search->finalists.count = 0;
		add_waiting(search);
		walk.widest = walk.width * MOST_WIDENING;
		int rc = add_walked(search, &walk, err);
		if (rc == 0)
			break;
		if (rc > 0)
			rc = finalists_rank(search, hits, err);
		if (rc < 0 || (size_t)rc == search->k)
			return rc;
		/* The pool held too few owners, because they have many parts. */
		walk.width *= 4;
	}
	search->finalists.count = 0;
	scan_matches(search);
	return finalists_rank(search, hits, err);
}

/* Returns the memory of the probe's row, for the caller to free, or NULL if there is none. */
static char *make_probe(const struct graph *graph, const float *vector, struct probe *probe)
{
	char *memory = malloc(codec_row_size(&graph->codec));

	if (memory) {
		struct row row = codec_row_in(&graph->codec, memory);

		codec_encode(&graph->codec, vector, row);
		probe_init(probe, &graph->codec, graph_rows(graph), row);
	}
	return memory;
}

int hnsw_locate(struct hnsw *index, const float *vector, uint64_t *place, struct error *err)
{
	struct graph *graph = index->graph;
	struct probe probe;

	*place = 0;
	if (graph->linked_count == 0)
		return 0;
	CLEANUP(free_pointer) char *memory = make_probe(graph, vector, &probe);
	CLEANUP(walker_release)
	struct walker *walker = walker_acquire(graph, walk_capacity(graph, 1));
	if (!memory || !walker)
		return error_nomem(err);
	*place = walk_locate(walker, &probe);
	return 0;
}

int hnsw_search(struct hnsw *index, const struct hnsw_query *query,
		const struct vector_source *source, struct hnsw_hit *hits, struct error *err)
{
	struct graph *graph = index->graph;
	size_t k = query->k < graph->owner_count ? query->k : graph->owner_count;
	int rc = codec_check(query->vector, graph->config.dimension, err);

	if (rc < 0 || k == 0)
		return rc;
	struct probe probe;
	CLEANUP(free_pointer) char *memory = make_probe(graph, query->vector, &probe);
	if (!memory)
		return error_nomem(err);

	struct search search = {graph, query, source, &probe, .k = k};
	rc = answer(&search, hits, err);
	finalists_finish(&search.finalists);
	return rc;
}
