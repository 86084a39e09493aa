/*
 * A beam search is bound by memory, so it reads as little as it can and avoids waiting for it. It
 * uses coarse estimates, and is repeated with fine ones only if those prove ambiguous. It is also
 * pipelined: neighbors wait in a queue, and each one's code is prefetched a few places before its
 * turn.
 */
#include "index/hnsw/beam_search.h"

#include "index/hnsw/refine.h"

/* A shorter code takes so few cache lines that reading half of it saves nothing. */
#define MIN_COARSE_DIMENSION 96
/* Coarse estimates are not used if more than one search in this many would be repeated. */
#define COARSE_AMBIGUOUS_ONE_IN 3
/*
 * Small codes serve while a node's farthest candidate is this many likely errors away. Recall at
 * the default effort falls off below that, and real embeddings have 3 or more even at 1 bit.
 */
#define MIN_DISTANCE_IN_ERRORS 2.25
/* An entry hint names the node at which a descent enters this level. */
#define HINT_LEVEL 1

/* The nodes that wait to be scored. The first PREFETCH_DISTANCE have been prefetched. */
struct node_queue {
	size_t count;
	uint32_t nodes[PREFETCH_DISTANCE + MAX_LINKS + PREFETCH_DISTANCE];
};

/* Offers all but the last `kept` nodes to the beam. Those are at most PREFETCH_DISTANCE. */
static inline void score_queue(struct beam *beam, struct node_queue *queue, size_t kept)
{
	size_t end = queue->count - kept;
	double estimates[MAX_PLANES];

	for (size_t at = 0; at < end; at += MAX_PLANES) {
		size_t count = MIN(end - at, MAX_PLANES);

		estimator_estimate_queued(beam->params.estimator, beam->precision,
					  queue->nodes + at, count, queue->count - at, estimates);
		beam_offer(beam, queue->nodes + at, count, estimates);
	}
	memmove(queue->nodes, queue->nodes + end, PREFETCH_DISTANCE * sizeof(*queue->nodes));
	queue->count = kept;
}

/* Adds the node's linked, unvisited neighbors. */
static inline void queue_neighbors(struct beam *beam, uint32_t node, struct node_queue *queue)
{
	const struct graph *graph = beam->graph;
	uint32_t *added = queue->nodes + queue->count;
	size_t count = graph_list_unvisited(graph, node, beam->params.level,
					    beam->workspace->visited, added);

	workspace_log_visits(beam->workspace, added, count);
	if (beam->may_meet_tombstones)
		count = graph_keep_linked_nodes(graph, added, count);
	if (queue->count < PREFETCH_DISTANCE)
		estimator_prefetch(beam->params.estimator, beam->precision, added,
				   MIN(count, PREFETCH_DISTANCE - queue->count));
	queue->count += count;
}

/* Offers the node to the beam, if it is linked on this level and not yet visited. */
static void add_start_node(struct beam *beam, uint32_t node)
{
	const struct graph *graph = beam->graph;
	double estimate;

	if (!graph_node_is_linked(graph, node) ||
	    graph_node(graph, node)->level < beam->params.level ||
	    !workspace_visit(beam->workspace, node))
		return;
	estimator_estimate(beam->params.estimator, beam->precision, &node, 1, &estimate);
	beam_offer(beam, &node, 1, &estimate);
}

/*
 * Expands the nearest candidates until all are expanded. Returns false if it had to stop first.
 * Each step takes a node and prefetches its links, queues the neighbors of the one before, and
 * scores the queue but for its last few, whose codes are still on their way.
 */
static bool expand_until_done(struct beam *beam)
{
	struct node_queue queue;
	uint32_t chosen = 0;

	queue.count = 0;
	for (size_t steps = 0; steps < beam->params.max_steps && !beam->overflowed; steps++) {
		/*
		 * While the search is still approaching the query, a node taken early would soon be
		 * outdone, so let the pipeline drain.
		 */
		bool wait = chosen && (steps < 3 || beam->unexpanded == 0);
		uint32_t next = wait ? 0 : beam_take_unexpanded(beam);

		if (!next && !chosen && queue.count == 0)
			return true;
		graph_prefetch_links(beam->graph, next, next ? beam->params.level : 0);
		if (chosen)
			queue_neighbors(beam, chosen, &queue);
		chosen = next;

		/* The kernels are quickest on a multiple of four. */
		size_t kept = queue.count <= PREFETCH_DISTANCE
				      ? queue.count
				      : PREFETCH_DISTANCE - (0 - queue.count) % GROUP_PLANES;
		score_queue(beam, &queue, chosen ? kept : 0);
	}
	return false;
}

enum precision beam_search_precision(const struct graph *graph)
{
	size_t ambiguous = (size_t)graph->ambiguity_counts[AMBIGUITY_COARSE] +
			   graph->ambiguity_counts[AMBIGUITY_FINE];
	bool pays = graph->quantizer.kind == CODE_8_BIT &&
		    graph->config.dimension >= MIN_COARSE_DIMENSION;

	return pays && ambiguous * COARSE_AMBIGUOUS_ONE_IN <= graph->linked_count ? PRECISION_COARSE
										  : PRECISION_FINE;
}

/*
 * Takes greedy steps from `node` on each level from `from` down to the one above `to`. The low half
 * of the result is the node that it ends at. The high half has 16 bits of each node reached on the
 * two levels above that, so that sorting the results groups similar queries.
 */
static uint64_t descend(struct workspace *workspace, const struct estimator *estimator,
			uint32_t node, unsigned from, unsigned to)
{
	struct beam beam =
		beam_begin(workspace, &(struct beam_params){.estimator = estimator, .width = 1},
			   beam_search_precision(workspace->graph));
	uint64_t above = 0;
	struct node_queue queue;

	queue.count = 0;
	/*
	 * The entry point may be a tombstone. It then stays out of the beam, but its links are
	 * followed.
	 */
	add_start_node(&beam, node);
	for (beam.params.level = from; beam.params.level > to;) {
		queue_neighbors(&beam, node, &queue);
		score_queue(&beam, &queue, 0);
		if (beam.count && beam_key_node(beam.keys[0]) != node)
			node = beam_key_node(beam.keys[0]);
		else if (--beam.params.level > to)
			above = above << 16 | (uint16_t)node;
	}
	return above << 32 | node;
}

static uint64_t descend_from_entry_point(struct workspace *workspace,
					 const struct estimator *estimator, unsigned to)
{
	uint32_t entry_point = link_read(&workspace->graph->entry_point);

	return descend(workspace, estimator, entry_point,
		       graph_node(workspace->graph, entry_point)->level, to);
}

uint32_t beam_search_descend(struct workspace *workspace, const struct estimator *estimator,
			     unsigned level)
{
	return (uint32_t)descend_from_entry_point(workspace, estimator, level);
}

uint64_t beam_search_locate(struct workspace *workspace, const struct estimator *estimator)
{
	return descend_from_entry_point(workspace, estimator, HINT_LEVEL);
}

uint32_t beam_search_descend_from_hint(struct workspace *workspace,
				       const struct estimator *estimator, uint64_t hint)
{
	const struct graph *graph = workspace->graph;
	uint32_t node = (uint32_t)hint;

	if (node >= graph->node_end || !graph_node_is_linked(graph, node) ||
	    graph_node(graph, node)->level < HINT_LEVEL)
		return beam_search_descend(workspace, estimator, 0);
	return (uint32_t)descend(workspace, estimator, node, HINT_LEVEL, 0);
}

static bool search_at_precision(struct workspace *workspace, const struct beam_params *params,
				enum precision precision)
{
	struct beam beam = beam_begin(workspace, params, precision);

	for (size_t i = 0; i < COUNT_OF(params->start_nodes); i++)
		add_start_node(&beam, params->start_nodes[i]);
	if (params->level == 0)
		add_start_node(&beam, link_read(&workspace->graph->root));
	if (!expand_until_done(&beam))
		return false;
	beam_fill_found(&beam);
	return true;
}

bool beam_search_level(struct workspace *workspace, const struct beam_params *params)
{
	enum precision precision = params->width < MIN_AMBIGUITY_SAMPLE
					   ? PRECISION_FINE
					   : beam_search_precision(workspace->graph);

	if (!search_at_precision(workspace, params, precision))
		return false;
	if (precision == PRECISION_FINE ||
	    (!workspace->has_late_hits &&
	     beam_search_ambiguity(workspace, params->estimator) == AMBIGUITY_NONE))
		return true;

	struct beam_params again = *params;
	again.start_nodes[1] = workspace->found[0].node;
	return search_at_precision(workspace, &again, PRECISION_FINE);
}

/*
 * The candidate that stands for the near end of `found`. It is not the very nearest, which may be a
 * copy of the query.
 */
static const struct scored_node *near_end(const struct workspace *workspace)
{
	return &workspace->found[workspace->found_count / 8];
}

/*
 * Small codes seldom put the nearest in order, which a wider beam and re-ranking make up for. But
 * nothing does if their likely error is about as large as the distances themselves.
 */
static bool small_codes_are_useless(const struct estimator *estimator,
				    const struct scored_node *far)
{
	double distance = far->estimate - estimator_best_possible(estimator, far->node);

	return !estimator->is_query &&
	       distance < MIN_DISTANCE_IN_ERRORS * estimator_likely_error(estimator, PRECISION_FINE,
									  far->node, far->estimate);
}

enum ambiguity beam_search_ambiguity(const struct workspace *workspace,
				     const struct estimator *estimator)
{
	if (workspace->found_count < MIN_AMBIGUITY_SAMPLE)
		return AMBIGUITY_NONE;

	const struct scored_node *far = &workspace->found[workspace->found_count - 1];
	double spread = far->estimate - near_end(workspace)->estimate;

	if (estimator->quantizer->kind == CODE_ROTATED)
		return small_codes_are_useless(estimator, far) ? AMBIGUITY_FINE : AMBIGUITY_NONE;
	if (spread <= estimator_likely_error(estimator, PRECISION_FINE, far->node, far->estimate))
		return AMBIGUITY_FINE;
	return spread <= estimator_likely_error(estimator, PRECISION_COARSE, far->node,
						far->estimate)
		       ? AMBIGUITY_COARSE
		       : AMBIGUITY_NONE;
}
