/*
 * Linking a waiting node into the graph. Its neighbors are first chosen without link_lock, beside
 * other workers and searches. That plan is then applied under link_lock, but for the lists that
 * must be pruned to take a link, which is most of the work.
 */
#include "index/hnsw/jobs.h"
#include "index/hnsw/neighbors.h"

#include <math.h>

#define MIN_BEAM_WIDTH 16
/* A round's candidates are nearer than a search's, which sees only older nodes, so it keeps more.
 */
#define ROUND_DISCOUNT 0.92

struct insert_plan {
	uint32_t node;
	uint32_t first_unseen_order; /* the graph's next_link_order when planning began */
	enum ambiguity ambiguity;
	struct estimator estimator;
	struct neighbor_list lists[MAX_LEVEL + 1];
};

size_t insert_beam_width(const struct graph *graph)
{
	size_t width = graph->config.ef_construction;

	width = width > graph->config.max_neighbors ? width : graph->config.max_neighbors;
	return width > MIN_BEAM_WIDTH ? width : MIN_BEAM_WIDTH;
}

/*
 * Chooses a node's links on one level from what the beam search found. On level 0 the very nearest
 * are linked even if they occlude each other. Without that, a node at the edge of the data has one
 * or two links to it, and is often missed.
 */
static void select_neighbors(const struct workspace *workspace, unsigned level, double discount,
			     struct neighbor_list *list)
{
	size_t usual = workspace->graph->config.max_neighbors;
	size_t nearest = level ? 0 : usual * 3 / 8;

	list->count = 0;
	neighbors_select(workspace->graph, list, level ? usual : usual * 3 / 2, workspace->found,
			 workspace->found_count, discount);
	for (size_t i = 0; i < nearest && i < workspace->found_count; i++)
		if (!neighbors_contain(list, workspace->found[i].node))
			list->nodes[list->count++] = workspace->found[i].node;
}

/*
 * Chooses the links on every level. It leaves the candidates of level 0 in the workspace's `found`.
 */
static void plan_links(struct workspace *workspace, struct insert_plan *plan)
{
	const struct graph *graph = workspace->graph;
	unsigned height = graph_node(graph, plan->node)->level;
	struct beam_params params = {.estimator = &plan->estimator,
				     .width = insert_beam_width(graph),
				     .max_steps = SIZE_MAX};

	plan->first_unseen_order = graph->next_link_order;
	params.start_nodes[0] = beam_search_descend(workspace, &plan->estimator, height);
	for (params.level = height + 1; params.level-- > 0;) {
		beam_search_level(workspace, &params);
		select_neighbors(workspace, params.level, 1, &plan->lists[params.level]);
		if (workspace->found_count)
			params.start_nodes[0] = workspace->found[0].node;
	}
}

/*
 * Adds to the plan the near nodes that other workers linked while it was made. When the input is
 * sorted, those are often the nearest.
 */
static void add_concurrent_inserts(const struct workspace *workspace, struct insert_plan *plan)
{
	assert(lock_is_held(&workspace->graph->link_lock));
	const struct graph *graph = workspace->graph;
	size_t most = graph->config.max_neighbors;
	double reach = workspace->found_count > most ? workspace->found[most].estimate : INFINITY;
	uint32_t missed = graph->next_link_order - plan->first_unseen_order;
	struct neighbor_list *list = &plan->lists[0];

	for (uint32_t i = 1; i <= missed && i <= RECENT_NODES && list->count < 2 * most; i++) {
		struct scored_node concurrent = {
			.node = graph->recently_linked[(graph->next_link_order - i) %
						       RECENT_NODES]};

		estimator_estimate(&plan->estimator, PRECISION_FINE, &concurrent.node, 1,
				   &concurrent.estimate);
		if (concurrent.estimate < reach && !neighbors_contain(list, concurrent.node) &&
		    !neighbors_occlude(graph, list, &concurrent))
			list->nodes[list->count++] = concurrent.node;
	}
}

/* Returns false, and changes nothing, if the node was deleted while the plan was made. */
static bool mark_linked(struct graph *graph, const struct insert_plan *plan)
{
	struct graph_node *node = graph_node(graph, plan->node);

	lock_acquire(&graph->state_lock);
	bool wanted = graph_node_state(graph, plan->node) == NODE_WAITING;
	if (wanted) {
		node->link_order = graph->next_link_order++;
		node->ambiguity = (uint8_t)plan->ambiguity;
		graph_node_set_state(graph, plan->node, NODE_LINKED);
		graph->recently_linked[node->link_order % RECENT_NODES] = plan->node;
		graph->linked_count++;
		graph->ambiguity_counts[node->ambiguity]++;
	}
	lock_release(&graph->state_lock);
	return wanted;
}

/* Adds to the plan the links that a node of a round was given while it waited. */
static void add_earlier_links(const struct graph *graph, struct insert_plan *plan,
			      struct neighbor_list *left_over)
{
	struct neighbor_list *list = &plan->lists[0], earlier;

	neighbors_read(graph, plan->node, 0, &earlier);
	neighbors_drop_tombstones(graph, &earlier);
	for (size_t i = 0; i < earlier.count; i++) {
		struct neighbor_list *to =
			list->count < graph_max_links(graph, 0) ? list : left_over;

		if (!neighbors_contain(list, earlier.nodes[i]))
			to->nodes[to->count++] = earlier.nodes[i];
	}
}

/*
 * Leaves in the plan's lists the neighbors that had no room for a link back, and in `left_over` the
 * links that the node had no room for.
 */
static void apply_plan(struct workspace *workspace, struct insert_plan *plan,
		       struct neighbor_list *left_over)
{
	struct graph *graph = workspace->graph;
	unsigned height = graph_node(graph, plan->node)->level;

	/* Write the node's own lists before any link to it, so that it is never a dead end. */
	for (unsigned level = 0; level <= height; level++) {
		neighbors_drop_tombstones(graph, &plan->lists[level]);
		size_t chosen = plan->lists[level].count;

		if (level == 0)
			add_earlier_links(graph, plan, left_over);
		neighbors_write(graph, plan->node, level, &plan->lists[level]);
		plan->lists[level].count = chosen;
	}
	neighbors_assign_parent(graph, plan->node, workspace->found, workspace->found_count);
	for (unsigned level = 0; level <= height; level++) {
		struct neighbor_list *list = &plan->lists[level];
		size_t full = 0;

		for (size_t i = 0; i < list->count; i++)
			if (!neighbors_append(graph, list->nodes[i], plan->node, level))
				list->nodes[full++] = list->nodes[i];
		list->count = full;
	}

	uint32_t entry_point = link_read(&graph->entry_point);
	if (!entry_point || height > graph_node(graph, entry_point)->level)
		link_write(&graph->entry_point, plan->node);
}

/* What the plan will change under link_lock is fetched before, to hold that for less time. */
static void prefetch_lists(const struct graph *graph, const struct neighbor_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		graph_prefetch_links(graph, list->nodes[i], 0);
}

static void link_node(struct workspace *workspace, uint32_t node, enum insert_way way)
{
	struct graph *graph = workspace->graph;
	struct neighbor_list left_over;
	struct insert_plan plan;

	plan.node = node;
	left_over.count = 0;
	graph_node_estimator(graph, node, &plan.estimator);
	if (way == INSERT_IN_ROUND_WITH_FOUND)
		select_neighbors(workspace, 0, ROUND_DISCOUNT, &plan.lists[0]);
	else
		plan_links(workspace, &plan);
	plan.ambiguity = beam_search_ambiguity(workspace, &plan.estimator);
	prefetch_lists(graph, &plan.lists[0]);

	lock_acquire(&graph->link_lock);
	if (way != INSERT_IN_ROUND_WITH_FOUND)
		add_concurrent_inserts(workspace, &plan);
	bool wanted = mark_linked(graph, &plan);
	if (wanted)
		apply_plan(workspace, &plan, &left_over);
	lock_release(&graph->link_lock);
	if (!wanted)
		return;

	for (unsigned level = 0; level <= graph_node(graph, node)->level; level++)
		for (size_t i = 0; i < plan.lists[level].count; i++)
			neighbors_connect_unlocked(graph, plan.lists[level].nodes[i], &node, 1,
						   level);
	if (left_over.count)
		neighbors_connect_unlocked(graph, node, left_over.nodes, left_over.count, 0);
}

/*
 * Takes a node out of the insert queue. Searches scan it up to here, and from here on reach it
 * through the graph.
 */
static void leave_queue(struct graph *graph, size_t position, uint32_t node, bool may_be_linked_to)
{
	struct insert_queue *queue = &graph->waiting;

	lock_acquire(&graph->state_lock);
	if (graph_node_state(graph, node) == NODE_CANCELLED) {
		graph->tombstone_count += may_be_linked_to;
		graph_node_set_state(graph, node, may_be_linked_to ? NODE_REPAIRED : NODE_FREE);
		graph_chain_append(graph, may_be_linked_to ? &graph->repaired : &graph->free, node);
	}
	link_write(insert_queue_at(queue, position), 0);
	while (queue->start < queue->taken && !link_read(insert_queue_at(queue, queue->start)))
		queue->start++;
	graph->waiting_count--;
	lock_release(&graph->state_lock);
}

void insert_node(struct workspace *workspace, uint32_t node, size_t position, enum insert_way way)
{
	if (graph_node_state(workspace->graph, node) == NODE_WAITING)
		link_node(workspace, node, way);
	leave_queue(workspace->graph, position, node, way != INSERT_BY_SEARCH);
}

bool insert_next(struct workspace *workspace)
{
	assert(lock_is_held(workspace->graph->resize_lock));
	struct graph *graph = workspace->graph;
	struct insert_queue *queue = &graph->waiting;

	lock_acquire(&graph->state_lock);
	size_t position = queue->taken;
	uint32_t node = position < queue->end && !graph->round
				? link_read(insert_queue_at(queue, queue->taken++))
				: 0;
	lock_release(&graph->state_lock);

	if (node)
		insert_node(workspace, node, position, INSERT_BY_SEARCH);
	return node != 0;
}
