/*
 * A beam search is bound by memory, so it reads as little as it can and avoids waiting for it. It
 * uses coarse estimates, and is repeated with fine ones only if those prove ambiguous. It is also
 * pipelined: the codes of one node's neighbors are prefetched while those of the last are scored.
 */
#include "index/hnsw/beam_search.h"

#include "index/hnsw/beam.h"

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

struct node_batch {
	size_t count;
	uint32_t nodes[MAX_LINKS];
};

static void estimate_and_offer(struct beam *beam, const struct node_batch *batch)
{
	double keys[MAX_LINKS];

	estimator_estimate(beam->params.estimator, beam->precision, batch->nodes, batch->count,
			   keys);
	beam_offer(beam, batch->nodes, batch->count, keys);
}

/* Fills the batch with the node's linked, unvisited neighbors, and prefetches their codes. */
static void collect_unvisited_neighbors(struct beam *beam, uint32_t node, struct node_batch *batch)
{
	const struct graph *graph = beam->graph;
	const link_t *links = graph_node_links(graph, node, beam->params.level);
	size_t width = graph_max_links(graph, beam->params.level), count = 0;
	uint64_t *visited = beam->workspace->visited;

	for (size_t i = 0; i < width; i++) {
		uint32_t next = link_read(&links[i]);

		if (!next)
			break;
		/* Without a branch, which would be mispredicted half the time. */
		batch->nodes[count] = next;
		count += visited_test_and_set(visited, next);
	}
	workspace_log_visits(beam->workspace, batch->nodes, count);
	batch->count = beam->may_meet_tombstones
			       ? graph_keep_linked_nodes(graph, batch->nodes, count)
			       : count;
	estimator_prefetch(beam->params.estimator, beam->precision, batch->nodes, batch->count);
}

/* Offers the node to the beam, if it is linked on this level and not yet visited. */
static void add_start_node(struct beam *beam, uint32_t node)
{
	const struct graph *graph = beam->graph;
	struct node_batch batch;

	batch.count = 1;
	batch.nodes[0] = node;
	if (graph_node_is_linked(graph, node) &&
	    graph_node(graph, node)->level >= beam->params.level &&
	    workspace_visit(beam->workspace, node))
		estimate_and_offer(beam, &batch);
}

/*
 * Expands the nearest candidates until all are expanded. Returns false if it had to stop first.
 * Each step advances a pipeline of three nodes: it takes one and prefetches its links, reads the
 * links of the one before and prefetches those codes, and scores the neighbors of the one before
 * that.
 */
static bool expand_until_done(struct beam *beam)
{
	struct node_batch batches[2], *arriving = &batches[0], *sent = &batches[1];
	uint32_t chosen = 0;

	arriving->count = 0;
	for (size_t steps = 0; steps < beam->params.max_steps && !beam->overflowed; steps++) {
		/*
		 * While the search is still approaching the query, a node taken early would soon be
		 * outdone, so let the pipeline drain.
		 */
		bool wait = (chosen || arriving->count) && (steps < 3 || beam->unexpanded == 0);
		uint32_t next = wait ? 0 : beam_take_unexpanded(beam);

		if (!next && !chosen && arriving->count == 0)
			return true;
		const link_t *links =
			graph_node_links(beam->graph, next, next ? beam->params.level : 0);
		__builtin_prefetch((const void *)links);
		__builtin_prefetch((const void *)(links +
						  graph_max_links(beam->graph, beam->params.level) -
						  1));
		sent->count = 0;
		if (chosen)
			collect_unvisited_neighbors(beam, chosen, sent);
		chosen = next;
		estimate_and_offer(beam, arriving);

		struct node_batch *spare = arriving;
		arriving = sent;
		sent = spare;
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
	struct node_batch batch;

	/*
	 * The entry point may be a tombstone. It then stays out of the beam, but its links are
	 * followed.
	 */
	add_start_node(&beam, node);
	for (beam.params.level = from; beam.params.level > to;) {
		collect_unvisited_neighbors(&beam, node, &batch);
		estimate_and_offer(&beam, &batch);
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

/*
 * Gives the best accepted candidates fine estimates, and sorts them into the workspace's `found`.
 */
static void fill_found(const struct beam *beam)
{
	struct workspace *workspace = beam->workspace;
	double estimates[MAX_LINKS];
	struct node_batch batch;

	workspace->found_count = 0;
	for (size_t at = 0, end = beam_count_worth_refining(beam); at < end;) {
		for (batch.count = 0; at < end && batch.count < MAX_LINKS; at++)
			if (!(beam_key_bits(beam->keys[at]) & KEY_REJECTED))
				batch.nodes[batch.count++] = beam_key_node(beam->keys[at]);
		estimator_prefetch_and_estimate(beam->params.estimator, PRECISION_FINE, batch.nodes,
						batch.count, estimates);
		for (size_t i = 0; i < batch.count; i++)
			scored_nodes_insert(workspace->found, workspace->found_count++,
					    (struct scored_node){estimates[i], batch.nodes[i]});
	}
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
	fill_found(&beam);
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
	    beam_search_ambiguity(workspace, params->estimator) == AMBIGUITY_NONE)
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
