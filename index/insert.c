/*
 * Linking a node. Its neighbours are chosen without a lock, beside other workers and searches;
 * only the changes to the lists are made under the edit lock.
 */
#include "index/links.h"
#include "index/work.h"

#define LEAST_WIDTH 16

struct plan {
	uint32_t node;
	uint32_t births; /* when the planning began */
	bool blurred;
	struct list lists[MAX_LEVEL + 1];
};

size_t insert_width(const struct graph *graph)
{
	size_t width = graph->config.ef_construction;

	width = width > graph->config.max_neighbors ? width : graph->config.max_neighbors;
	return width > LEAST_WIDTH ? width : LEAST_WIDTH;
}

/* Leaves the neighbours on level 0 in the walker's pool. */
static void plan_links(struct walker *walker, struct plan *plan)
{
	const struct graph *graph = walker->graph;
	const void *row = node_row(graph, plan->node);
	unsigned height = node_at(graph, plan->node)->level;

	plan->births = graph->births;
	uint32_t start = walk_descend(walker, row, height);
	for (unsigned level = height + 1; level-- > 0;) {
		struct list *list = &plan->lists[level];

		walk_begin(walker, row, insert_width(graph), NULL);
		if (node_at(graph, start)->level >= level)
			walk_seed(walker, start);
		if (level == 0)
			walk_seed(walker, link_read(&graph->root));
		walk_level(walker, level, SIZE_MAX);
		list->count = 0;
		list_choose(graph, list, graph->config.max_neighbors, walker->pool, walker->count);
		if (walker->count)
			start = walker->pool[0].node;
	}
	plan->blurred = walk_is_blurred(walker);
}

/* Nodes that other workers linked meanwhile are often the nearest, when the input is sorted. */
static void consider_newcomers(struct walker *walker, struct plan *plan)
{
	const struct graph *graph = walker->graph;
	uint32_t missed = graph->births - plan->births;
	struct list *list = &plan->lists[0];

	for (uint32_t i = 1; i <= missed && i <= RECENT_NODES; i++)
		walk_seed(walker, graph->recent[(graph->births - i) % RECENT_NODES]);
	for (size_t i = 0; missed && i < walker->count && i < graph->config.max_neighbors; i++) {
		const struct candidate *near = &walker->pool[i];

		if (!near->expanded && (i == 0 || !list_covers(graph, list, near)))
			list->nodes[list->count++] = near->node;
	}
}

/* False if the node was removed first. */
static bool mark_linked(struct graph *graph, const struct plan *plan)
{
	struct node *node = node_at(graph, plan->node);

	pthread_mutex_lock(&graph->queue);
	bool wanted = node->state == NODE_WAITING;
	if (wanted) {
		node->birth = graph->births++;
		node->blurred = plan->blurred;
		node->state = NODE_LINKED;
		graph->recent[node->birth % RECENT_NODES] = plan->node;
		graph->linked_count++;
		graph->blurred_count += node->blurred;
	}
	pthread_mutex_unlock(&graph->queue);
	return wanted;
}

static void apply_plan(struct walker *walker, struct plan *plan)
{
	struct graph *graph = walker->graph;
	unsigned height = node_at(graph, plan->node)->level;

	/* All its own lists first, so that a walk that arrives finds a way on. */
	for (unsigned level = 0; level <= height; level++) {
		list_drop_dead(graph, &plan->lists[level]);
		list_write(graph, plan->node, level, &plan->lists[level]);
	}
	links_anchor(graph, plan->node, walker->pool, walker->count);
	for (unsigned level = 0; level <= height; level++)
		for (size_t i = 0; i < plan->lists[level].count; i++)
			links_connect(graph, plan->lists[level].nodes[i], plan->node, level);

	uint32_t top = link_read(&graph->top);
	if (!top || height > node_at(graph, top)->level)
		link_write(&graph->top, plan->node);
}

static void link_node(struct walker *walker, uint32_t node)
{
	struct graph *graph = walker->graph;
	struct plan plan;

	plan.node = node;
	plan_links(walker, &plan);
	pthread_mutex_lock(&graph->edit);
	consider_newcomers(walker, &plan);
	if (mark_linked(graph, &plan))
		apply_plan(walker, &plan);
	pthread_mutex_unlock(&graph->edit);
}

/* Until this, searches scan the node; from then on they can walk to it. */
static void leave_queue(struct graph *graph, size_t place, uint32_t node)
{
	struct queue *queue = &graph->waiting;

	pthread_mutex_lock(&graph->queue);
	if (node_state(graph, node) == NODE_CANCELLED) {
		node_at(graph, node)->state = NODE_FREE;
		chain_add(graph, &graph->free, node);
	}
	link_write(queue_place(queue, place), 0);
	while (queue->start < queue->taken && !link_read(queue_place(queue, queue->start)))
		queue->start++;
	graph->waiting_count--;
	pthread_mutex_unlock(&graph->queue);
}

bool insert_next(struct walker *walker)
{
	struct graph *graph = walker->graph;
	struct queue *queue = &graph->waiting;

	pthread_mutex_lock(&graph->queue);
	size_t place = queue->taken;
	uint32_t node = place < queue->end ? link_read(queue_place(queue, queue->taken++)) : 0;
	pthread_mutex_unlock(&graph->queue);

	if (!node)
		return false;
	if (node_state(graph, node) == NODE_WAITING)
		link_node(walker, node);
	leave_queue(graph, place, node);
	return true;
}
