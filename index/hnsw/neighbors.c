/*
 * Selecting and pruning links, and keeping the spanning tree of parents (invariant 1 of graph.h).
 */
#include "index/hnsw/neighbors.h"

#include "index/hnsw/beam_search.h"

/*
 * Estimates made at once. A small batch wastes few after the first that occludes; a large one costs
 * less for each.
 */
#define OCCLUSION_BATCH 4
/* A long link is pruned only for a neighbor within this fraction of its squared length. */
#define LONG_LINK_DISCOUNT 0.85
/*
 * A link is long, and may lead out of a cluster, at this many times the squared length of the near
 * ones.
 */
#define LONG_LINK_RATIO 1.5

void neighbors_read(const struct graph *graph, uint32_t node, unsigned level,
		    struct neighbor_list *list)
{
	const link_t *links = graph_node_links(graph, node, level);
	size_t width = graph_max_links(graph, level), count = 0;

	for (; count < width; count++) {
		list->nodes[count] = link_read(&links[count]);
		if (!list->nodes[count])
			break;
	}
	list->count = count;
}

void neighbors_write(struct graph *graph, uint32_t node, unsigned level,
		     const struct neighbor_list *list)
{
	assert(lock_is_held(&graph->link_lock));
	assert(list->count <= graph_max_links(graph, level));
	link_t *links = graph_node_links(graph, node, level);

	for (size_t i = 0; i < graph_max_links(graph, level); i++)
		link_write(&links[i], i < list->count ? list->nodes[i] : 0);
}

bool neighbors_contain(const struct neighbor_list *list, uint32_t node)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->nodes[i] == node)
			return true;
	return false;
}

void neighbors_drop_tombstones(const struct graph *graph, struct neighbor_list *list)
{
	list->count = graph_keep_linked_nodes(graph, list->nodes, list->count);
}

/*
 * The precision for comparing this node with its neighbors. Coarse estimates choose links as well
 * as fine ones, except where they were ambiguous.
 */
static enum precision precision_near(const struct graph *graph, uint32_t node)
{
	return graph_node(graph, node)->ambiguity == AMBIGUITY_NONE ? beam_search_precision(graph)
								    : PRECISION_FINE;
}

void neighbors_rank(const struct graph *graph, uint32_t node, const struct neighbor_list *list,
		    struct scored_node *ranked)
{
	double estimates[COUNT_OF(list->nodes)];
	struct estimator estimator;

	graph_node_estimator(graph, node, &estimator);
	estimator_prefetch_and_estimate(&estimator, precision_near(graph, node), list->nodes,
					list->count, estimates);
	for (size_t i = 0; i < list->count; i++)
		scored_nodes_insert(ranked, i, (struct scored_node){estimates[i], list->nodes[i]});
}

bool neighbors_occlude(const struct graph *graph, const struct neighbor_list *list,
		       const struct scored_node *candidate)
{
	enum precision precision = precision_near(graph, candidate->node);
	double estimates[OCCLUSION_BATCH];
	struct estimator estimator;

	graph_node_estimator(graph, candidate->node, &estimator);
	for (size_t at = 0; at < list->count; at += OCCLUSION_BATCH) {
		size_t count =
			list->count - at < OCCLUSION_BATCH ? list->count - at : OCCLUSION_BATCH;
		bool occluded = false;

		estimator_estimate(&estimator, precision, list->nodes + at, count, estimates);
		for (size_t i = 0; i < count; i++)
			occluded |= estimates[i] < candidate->estimate;
		if (occluded)
			return true;
	}
	return false;
}

void neighbors_select(const struct graph *graph, struct neighbor_list *list, size_t most,
		      const struct scored_node *ranked, size_t count)
{
	for (size_t i = 0; i < count && list->count < most; i++)
		if (!neighbors_occlude(graph, list, &ranked[i]))
			list->nodes[list->count++] = ranked[i].node;
}

static bool is_child(const struct graph *graph, uint32_t node, uint32_t parent)
{
	return graph_node_is_linked(graph, node) && graph_node(graph, node)->parent == parent;
}

/*
 * Whether the links that are kept make this one redundant. Inside a tight cluster, some neighbor is
 * always slightly nearer to any far node, so the plain rule would prune every link out of the
 * cluster. A link longer than `long_from` therefore goes only if a neighbor is clearly nearer.
 */
static bool is_prunable(const struct graph *graph, const struct neighbor_list *kept,
			struct scored_node link, double long_from)
{
	if (graph->config.space != SPACE_IP && link.estimate > long_from)
		link.estimate *= LONG_LINK_DISCOUNT;
	return neighbors_occlude(graph, kept, &link);
}

/*
 * Cuts a list down to what fits, keeping the children and then the nearest that are not prunable.
 * Links over `long_ratio` times as long as the near ones count as long; with 0, they all do.
 */
static void prune(const struct graph *graph, uint32_t node, unsigned level, double long_ratio,
		  struct neighbor_list *list)
{
	struct scored_node ranked[COUNT_OF(list->nodes)];
	size_t count = list->count, room = graph_max_links(graph, level);
	bool child[COUNT_OF(list->nodes)];

	neighbors_rank(graph, node, list, ranked);
	for (size_t i = 0; i < count; i++) {
		// NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): list_rank sets them all
		child[i] = level == 0 && is_child(graph, ranked[i].node, node);
		room -= child[i];
	}
	list->count = 0;
	for (size_t i = 0; i < count; i++) {
		if (!child[i] &&
		    (room == 0 ||
		     is_prunable(graph, list, ranked[i], long_ratio * ranked[count / 8].estimate)))
			continue;
		room -= !child[i];
		list->nodes[list->count++] = ranked[i].node;
	}
}

void neighbors_connect(struct graph *graph, uint32_t from, uint32_t to, unsigned level)
{
	assert(lock_is_held(&graph->link_lock));
	size_t width = graph_max_links(graph, level);
	struct neighbor_list list;

	neighbors_read(graph, from, level, &list);
	if (neighbors_contain(&list, to))
		return;
	if (list.count < width) {
		link_write(&graph_node_links(graph, from, level)[list.count], to);
		return;
	}
	list.nodes[list.count++] = to;
	neighbors_drop_tombstones(graph, &list);
	if (list.count > width) {
		prune(graph, from, level, 0, &list);
		/*
		 * In many dimensions the list often stays full, and would be pruned at every
		 * insert. So prune its short links by the plain rule.
		 */
		if (list.count == width)
			prune(graph, from, level, LONG_LINK_RATIO, &list);
	}
	neighbors_write(graph, from, level, &list);
}

/*
 * Fills `children` with the node's children. They may take half of its list; the rest is for links
 * that are selected by distance.
 */
static bool has_room_for_child(const struct graph *graph, uint32_t node,
			       struct neighbor_list *children)
{
	size_t kept = 0;

	neighbors_read(graph, node, 0, children);
	for (size_t i = 0; i < children->count; i++)
		if (is_child(graph, children->nodes[i], node))
			children->nodes[kept++] = children->nodes[i];
	children->count = kept;
	return kept < graph->config.max_neighbors;
}

static void set_parent(struct graph *graph, uint32_t parent, uint32_t node)
{
	graph_node(graph, node)->parent = parent;
	neighbors_connect(graph, parent, node, 0);
}

/*
 * Makes the node a child of the older node `at`, or of one of its descendants. Where there is no
 * room, it may take the place of a younger child, which is then attached below it in the same way.
 * This ends, because `at` is younger at each step.
 */
static void attach_below(struct graph *graph, uint32_t at, uint32_t node)
{
	struct neighbor_list children;

	for (uint32_t hash = node; !has_room_for_child(graph, at, &children);) {
		/* A pseudo-random choice of child keeps the tree shallow. */
		hash = hash * 2654435761U + 1;
		// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): it has children
		uint32_t child = children.nodes[(uint64_t)hash * children.count >> 32];

		if (graph_node_is_older(graph, child, node)) {
			at = child;
			continue;
		}
		graph_node(graph, child)->parent = 0;
		set_parent(graph, at, node);
		at = node;
		node = child;
	}
	set_parent(graph, at, node);
}

void neighbors_assign_parent(struct graph *graph, uint32_t node, const struct scored_node *ranked,
			     size_t count)
{
	assert(lock_is_held(&graph->link_lock));
	uint32_t root = link_read(&graph->root), nearest_older = 0;
	struct neighbor_list children;

	graph_node(graph, node)->parent = 0;
	for (size_t i = 0; i < count; i++) {
		uint32_t near = ranked[i].node;

		if (!graph_node_is_linked(graph, near) || !graph_node_is_older(graph, near, node))
			continue;
		if (has_room_for_child(graph, near, &children)) {
			set_parent(graph, near, node);
			return;
		}
		nearest_older = nearest_older ? nearest_older : near;
	}
	if (nearest_older) {
		attach_below(graph, nearest_older, node);
	} else if (!graph_node_is_linked(graph, root)) {
		link_write(&graph->root, node);
	} else if (graph_node_is_older(graph, root, node)) {
		attach_below(graph, root, node);
	} else {
		attach_below(graph, node, root);
		link_write(&graph->root, node);
	}
}
