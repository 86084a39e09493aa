/*
 * Linking a node. Its neighbours are chosen without a lock, beside other workers and searches;
 * only the changes to the lists are made under the edit lock.
 */
#include "index/hnsw/jobs.h"
#include "index/hnsw/neighbors.h"

#include <math.h>

#define LEAST_WIDTH 16

struct plan {
	uint32_t node;
	uint32_t births; /* when the planning began */
	enum blur blur;
	struct probe probe;
	struct list lists[MAX_LEVEL + 1];
};

size_t insert_width(const struct graph *graph)
{
	size_t width = graph->config.ef_construction;

	width = width > graph->config.max_neighbors ? width : graph->config.max_neighbors;
	return width > LEAST_WIDTH ? width : LEAST_WIDTH;
}

/*
 * On level 0 the very nearest are linked even if they cover each other. Without that, a node on the
 * rim of the data has one or two links to it, and is often missed.
 */
static void choose_links(const struct walker *walker, unsigned level, struct list *list)
{
	size_t usual = walker->graph->config.max_neighbors;
	size_t nearest = level ? 0 : usual * 3 / 8;

	list->count = 0;
	list_choose(walker->graph, list, level ? usual : usual * 3 / 2, walker->found,
		    walker->found_count);
	for (size_t i = 0; i < nearest && i < walker->found_count; i++)
		if (!list_has(list, walker->found[i].node))
			list->nodes[list->count++] = walker->found[i].node;
}

/* Leaves the neighbours on level 0 in the walker's `found`. */
static void plan_links(struct walker *walker, struct plan *plan)
{
	const struct graph *graph = walker->graph;
	unsigned height = node_at(graph, plan->node)->level;
	struct walk walk = {
		.probe = &plan->probe, .width = insert_width(graph), .most_steps = SIZE_MAX};

	plan->births = graph->births;
	node_probe(graph, plan->node, &plan->probe);
	walk.seeds[0] = walk_descend(walker, &plan->probe, height);
	for (walk.level = height + 1; walk.level-- > 0;) {
		walk_level(walker, &walk);
		choose_links(walker, walk.level, &plan->lists[walk.level]);
		if (walker->found_count)
			walk.seeds[0] = walker->found[0].node;
	}
	plan->blur = walk_blur(walker, &plan->probe);
}

/* Nodes that other workers linked meanwhile are often the nearest, when the input is sorted. */
static void consider_newcomers(const struct walker *walker, struct plan *plan)
{
	const struct graph *graph = walker->graph;
	size_t most = graph->config.max_neighbors;
	double reach = walker->found_count > most ? walker->found[most].estimate : INFINITY;
	uint32_t missed = graph->births - plan->births;
	struct list *list = &plan->lists[0];

	for (uint32_t i = 1; i <= missed && i <= RECENT_NODES && list->count < 2 * most; i++) {
		struct candidate newcomer = {
			.node = graph->recent[(graph->births - i) % RECENT_NODES]};

		probe_estimate(&plan->probe, GRAIN_FINE, &newcomer.node, 1, &newcomer.estimate);
		if (newcomer.estimate < reach && !list_has(list, newcomer.node) &&
		    !list_covers(graph, list, &newcomer))
			list->nodes[list->count++] = newcomer.node;
	}
}

/* False if the node was removed first. */
static bool mark_linked(struct graph *graph, const struct plan *plan)
{
	struct node *node = node_at(graph, plan->node);

	pthread_mutex_lock(&graph->queue);
	bool wanted = node_state(graph, plan->node) == NODE_WAITING;
	if (wanted) {
		node->birth = graph->births++;
		node->blur = (uint8_t)plan->blur;
		node_set_state(graph, plan->node, NODE_LINKED);
		graph->recent[node->birth % RECENT_NODES] = plan->node;
		graph->linked_count++;
		graph->blur_counts[node->blur]++;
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
	links_anchor(graph, plan->node, walker->found, walker->found_count);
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
		node_set_state(graph, node, NODE_FREE);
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
