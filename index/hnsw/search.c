/*
 * Answering a query: by a graph search where that is cheaper and reliable, and otherwise by the
 * exact scan. Either gives candidates, which rerank.c orders by exact distance.
 *
 * The choice rests only on what a saved graph keeps, so a loaded index chooses as the saved one
 * did.
 */
#include "index/hnsw/beam_search.h"
#include "index/hnsw/owners.h"
#include "index/hnsw/rerank.h"

#include <math.h>
#include <stdlib.h>

/* When no more vectors than this match, they are always scanned. */
#define ALWAYS_SCAN_VECTORS 1024
/* The graph is not used while more than one node in this many waits to be linked or repaired. */
#define BACKLOG_ONE_IN 8
/* Rejected candidates that a beam may hold. Beyond this, keeping it sorted costs too much. */
#define MAX_REJECTED 4096

/*
 * The beam's margin is a fraction of the squared distance. It grows with the square root of the
 * width, up to MAX_MARGIN at MAX_MARGIN_WIDTH, and may widen the beam MAX_WIDENING times.
 */
#define MAX_MARGIN 0.35
#define MAX_MARGIN_WIDTH 196
#define MAX_WIDENING 8
/*
 * With small codes, a candidate is re-ranked if its estimate is within so many standard deviations
 * of being a hit. That too grows with the width, from the first number at a width of EF_HITS.
 */
#define MIN_DEVIATIONS 1.5
#define DEVIATIONS_PER_DOUBLING 0.4
/* `ef` is the width of the beam for up to this many hits. */
#define EF_HITS 10
/*
 * A larger `ef` than this allows for larger rounding errors in proportion. Otherwise no effort
 * would find a hit whose error is greater than is likely.
 */
#define CAUTIOUS_EF 100.0

struct costs {
	size_t scan;	    /* codes that the scan would read */
	double selectivity; /* the fraction of the owners that match */
};

static struct costs estimate_costs(const struct query_state *search)
{
	const struct graph *graph = search->graph;
	const struct hnsw_query *query = search->query;
	size_t matches = 0;

	if (!query->allowed)
		return (struct costs){graph->vector_count, 1};
	for (size_t i = 0; i < query->allowed_words && i * 64 < graph->owner_end; i++)
		if (query->allowed[i])
			matches += (size_t)__builtin_popcountll(query->allowed[i]);
	double fraction =
		matches < graph->owner_count ? (double)matches / (double)graph->owner_count : 1;
	return (struct costs){(size_t)(fraction * graph->vector_count), fraction};
}

/*
 * How many steps of a beam search cost as much as the scan. A step reads scattered codes, and
 * sorts.
 */
static size_t affordable_steps(const struct query_state *search, struct costs costs)
{
	return costs.scan / (search->graph->config.max_neighbors + 8);
}

static bool graph_search_is_cheaper(const struct query_state *search, struct costs costs,
				    size_t width)
{
	const struct graph *graph = search->graph;
	size_t backlog = (size_t)graph->waiting_count + graph->unrepaired_count;

	if (search->query->exact || costs.scan <= ALWAYS_SCAN_VECTORS ||
	    backlog * BACKLOG_ONE_IN > graph->linked_count)
		return false;
	/* A beam search takes about a step for each candidate that it keeps, accepted or not. */
	double steps = (double)width / costs.selectivity;
	return steps * 1.25 < (double)affordable_steps(search, costs) &&
	       steps - (double)width < MAX_REJECTED / 2.0;
}

/* Adds each allowed part of the node to the candidates, with `low` as its lower bound. */
static void add_node(struct query_state *search, uint32_t node, double low)
{
	const struct graph *graph = search->graph;

	for (uint32_t at = graph_node(graph, node)->first_ref; at;
	     at = graph_ref_ties(graph, at).next_duplicate)
		if (hnsw_query_allows(search->query, graph_ref(graph, at)->owner))
			rerank_add(search, at, low);
}

/*
 * Adds the nodes that are not yet linked. This must come before the graph search, so that a node
 * that is linked meanwhile is met at least once.
 */
static void add_waiting(struct query_state *search)
{
	const struct insert_queue *queue = &search->graph->waiting;

	for (size_t position = queue->start; position < queue->end; position++) {
		uint32_t node = link_read(insert_queue_at(queue, position));
		double estimate;

		if (!node)
			continue;
		estimator_estimate(search->estimator, PRECISION_FINE, &node, 1, &estimate);
		add_node(search, node, query_lower_bound(search, node, estimate));
	}
}

static bool has_one_part_each(const struct graph *graph)
{
	return graph->vector_count == graph->owner_count;
}

/*
 * How many of those found could be among the k nearest. If an owner may have several parts, or the
 * codes are small, any could.
 */
static size_t count_possible_hits(const struct query_state *search, const struct scored_node *found,
				  size_t count)
{
	const struct scored_node *last = &found[search->k - 1];

	if (!has_one_part_each(search->graph) || search->graph->quantizer.kind == CODE_ROTATED)
		return count;
	double limit = distance_round(
		estimator_bounds(search->estimator, PRECISION_FINE, last->node, last->estimate)
			.high);
	while (count > search->k &&
	       distance_round(query_lower_bound(search, found[count - 1].node,
						found[count - 1].estimate)) > limit)
		count--;
	return count;
}

static void add_found(struct query_state *search, const struct scored_node *found, size_t count)
{
	const struct graph *graph = search->graph;

	count = count_possible_hits(search, found, count);
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(graph_node(graph, found[i].node));
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(graph_ref(graph, graph_node(graph, found[i].node)->first_ref));
	for (size_t i = 0; i < count; i++)
		add_node(search, found[i].node,
			 query_lower_bound(search, found[i].node, found[i].estimate));
}

/*
 * Returns 1 if it added the candidates. Returns 0 if the search took too long, found too few or was
 * ambiguous, so that the scan must answer.
 */
static int add_from_graph_search(struct query_state *search, struct beam_params *params,
				 struct error *err)
{
	struct graph *graph = search->graph;
	size_t capacity = beam_capacity(params->max_width) + (params->filter ? MAX_REJECTED : 0);
	CLEANUP(workspace_release) struct workspace *workspace = workspace_acquire(graph, capacity);

	if (!workspace)
		return error_nomem(err);
	if (!params->start_nodes[1]) {
		/* A stored copy of the query is the best start there can be. */
		params->start_nodes[0] = code_table_find(graph, params->estimator->code);
		params->start_nodes[1] = beam_search_descend_from_hint(workspace, params->estimator,
								       search->query->entry_hint);
	}
	if (!beam_search_level(workspace, params) || workspace->found_count < params->width ||
	    beam_search_ambiguity(workspace, params->estimator) == AMBIGUITY_FINE)
		return 0;
	params->start_nodes[1] = workspace->found[0].node;
	add_found(search, workspace->found, workspace->refined_count);
	return 1;
}

/*
 * The last candidates of a beam are its least reliable: the search has seen the least of their
 * surroundings, and quantization error decides which of them stay. So the beam must be wider than
 * k. The spare width that `ef` gives to ten hits grows with the square root of k, which keeps the
 * recall for one `ef` about the same at any k.
 */
static size_t beam_width_for(size_t k, size_t ef)
{
	if (k <= EF_HITS || ef <= EF_HITS)
		return ef > k ? ef : k;
	double spare = (double)(ef - EF_HITS) * sqrt((double)k / EF_HITS);
	return k + (size_t)fmin(spare, MAX_SLOTS);
}

static int answer(struct query_state *search, struct hnsw_hit *hits, struct error *err)
{
	const struct hnsw_query *query = search->query;
	struct costs costs = estimate_costs(search);
	size_t effort = beam_width_for(search->k, query->ef);
	struct beam_params params = {
		.estimator = search->estimator,
		.filter = query->allowed || query->excluded != HNSW_NO_OWNER ? query : NULL,
		.width = effort > MIN_AMBIGUITY_SAMPLE ? effort : MIN_AMBIGUITY_SAMPLE,
		.margin = MAX_MARGIN * sqrt(fmin((double)effort / MAX_MARGIN_WIDTH, 1)),
		.max_steps = affordable_steps(search, costs),
		.hits = has_one_part_each(search->graph) ? search->k : 0,
		.caution = fmax(1, (double)query->ef / CAUTIOUS_EF),
	};

	search->deviations = LIKELY_ERROR_DEVIATIONS * params.caution;
	if (search->graph->quantizer.kind == CODE_ROTATED) {
		double doublings = log2(fmax((double)query->ef / EF_HITS, 1));

		search->deviations = fmin(MIN_DEVIATIONS + DEVIATIONS_PER_DOUBLING * doublings,
					  LIKELY_ERROR_DEVIATIONS);
		params.error_margin = search->deviations / LIKELY_ERROR_DEVIATIONS / 2;
	}
	while (graph_search_is_cheaper(search, costs, params.width)) {
		search->rerank.count = 0;
		add_waiting(search);
		params.max_width = params.width * MAX_WIDENING;
		int rc = add_from_graph_search(search, &params, err);
		if (rc == 0)
			break;
		if (rc > 0)
			rc = rerank_pick_hits(search, hits, err);
		if (rc < 0 || (size_t)rc == search->k)
			return rc;
		/* The beam held too few owners, because they have many parts. */
		params.width *= 4;
	}
	search->rerank.count = 0;
	int rc = exact_scan(search, err);
	return rc < 0 ? rc : rerank_pick_hits(search, hits, err);
}

/*
 * Encodes the query and sets up its estimator. Returns the code's memory, which the caller frees,
 * or NULL if memory ran out.
 */
static char *make_estimator(const struct graph *graph, const float *vector,
			    struct estimator *estimator)
{
	char *memory = malloc(quantizer_code_size(&graph->quantizer));

	if (memory) {
		struct vector_code code = quantizer_code_in(&graph->quantizer, memory);

		quantizer_encode(&graph->quantizer, vector, code);
		estimator_init_query(estimator, &graph->quantizer, graph_codes(graph), code,
				     vector);
	}
	return memory;
}

int hnsw_locate(struct hnsw *index, const float *vector, uint64_t *hint, struct error *err)
{
	struct graph *graph = index->graph;
	struct estimator estimator;

	*hint = 0;
	if (graph->linked_count == 0)
		return 0;
	CLEANUP(free_pointer) char *memory = make_estimator(graph, vector, &estimator);
	CLEANUP(workspace_release)
	struct workspace *workspace = workspace_acquire(graph, beam_capacity(1));
	if (!memory || !workspace)
		return error_nomem(err);
	*hint = beam_search_locate(workspace, &estimator);
	return 0;
}

int hnsw_search(struct hnsw *index, const struct hnsw_query *query,
		const struct vector_source *source, struct hnsw_hit *hits, struct error *err)
{
	assert(!index->graph->unrestored);
	struct graph *graph = index->graph;
	size_t k = query->k < graph->owner_count ? query->k : graph->owner_count;
	int rc = quantizer_check_finite(query->vector, graph->config.dimension, err);

	if (rc < 0 || k == 0)
		return rc;
	struct estimator estimator;
	CLEANUP(free_pointer) char *memory = make_estimator(graph, query->vector, &estimator);
	if (!memory)
		return error_nomem(err);

	struct query_state search = {graph, query, source, &estimator, .k = k};
	search.origin =
		distance_origin_at(graph->config.space, query->vector, graph->config.dimension);
	rc = answer(&search, hits, err);
	rerank_finish(&search.rerank);
	return rc;
}
