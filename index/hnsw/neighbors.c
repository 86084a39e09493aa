/*
 * Selecting and pruning links, and keeping the spanning tree of parents (invariant 1 of graph.h).
 */
#include "index/hnsw/neighbors.h"

#include "index/hnsw/beam_search.h"

#include <math.h>

/* A neighbor is clearly nearer to a link's end if within this fraction of its squared length. */
#define CLEARLY_NEARER 0.85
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

static bool is_alive(const struct graph *graph, uint32_t node)
{
	enum graph_node_state state = graph_node_state(graph, node);

	return state == NODE_LINKED || state == NODE_WAITING;
}

void neighbors_drop_tombstones(const struct graph *graph, struct neighbor_list *list)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++) {
		list->nodes[kept] = list->nodes[i];
		kept += is_alive(graph, list->nodes[i]);
	}
	list->count = kept;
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
	scored_nodes_sort(list->nodes, estimates, list->count, ranked);
}

bool neighbors_occlude(const struct graph *graph, const struct neighbor_list *list,
		       const struct scored_node *candidate)
{
	double estimates[COUNT_OF(list->nodes)];
	struct estimator estimator;
	bool occluded = false;

	graph_node_estimator(graph, candidate->node, &estimator);
	estimator_estimate(&estimator, precision_near(graph, candidate->node), list->nodes,
			   list->count, estimates);
	for (size_t i = 0; i < list->count; i++)
		occluded |= estimates[i] < candidate->estimate;
	return occluded;
}

/*
 * Candidates in order. One is occluded by a kept node that is nearer to it than its `reach`, and is
 * a spare if that holds only for its `strict_reach`.
 */
struct candidates {
	size_t first, end;
	uint32_t nodes[2 * MAX_LINKS];
	double reaches[2 * MAX_LINKS], strict_reaches[2 * MAX_LINKS];
};

#define SPARE INFINITY /* in place of a strict reach */

/* Fills `estimates`, by position, with the distances from a kept node to the candidates. */
static void estimate_rest(const struct graph *graph, const struct candidates *rest, uint32_t kept,
			  enum precision own_precision, double *estimates)
{
	struct estimator estimator;

	estimator_init_at(&estimator, &graph->quantizer, graph_codes(graph), kept, own_precision);
	estimator_estimate(&estimator, precision_near(graph, kept), rest->nodes + rest->first,
			   rest->end - rest->first, estimates + rest->first);
}

static void drop_occluded(struct candidates *rest, const double *estimates)
{
	size_t kept = rest->first;

	for (size_t i = kept, end = rest->end; i < end; i++) {
		bool stays = estimates[i] >= rest->reaches[i];

		rest->nodes[kept] = rest->nodes[i];
		rest->reaches[kept] = rest->reaches[i];
		rest->strict_reaches[kept] = rest->strict_reaches[i];
		kept += stays;
	}
	rest->end = kept;
}

static void mark_spares(struct candidates *rest, const double *restrict estimates)
{
	for (size_t i = rest->first, end = rest->end; i < end; i++)
		rest->strict_reaches[i] =
			estimates[i] < rest->strict_reaches[i] ? SPARE : rest->strict_reaches[i];
}

/* Each node that is kept strikes out those that it occludes, all in one call of the kernel. */
void neighbors_select(const struct graph *graph, struct neighbor_list *list, size_t most,
		      const struct scored_node *ranked, size_t count, double discount)
{
	struct candidates rest;
	double estimates[COUNT_OF(rest.nodes)];

	for (size_t at = 0; at < count && list->count < most;) {
		for (rest.first = rest.end = 0; at < count && rest.end < COUNT_OF(rest.nodes);
		     at++) {
			rest.nodes[rest.end] = ranked[at].node;
			rest.strict_reaches[rest.end] = -INFINITY;
			rest.reaches[rest.end++] = discount * ranked[at].estimate;
		}
		for (size_t applied = 0; list->count < most;) {
			while (applied < list->count && rest.first < rest.end) {
				estimate_rest(graph, &rest, list->nodes[applied++], PRECISION_FINE,
					      estimates);
				drop_occluded(&rest, estimates);
			}
			if (rest.first == rest.end)
				break;
			list->nodes[list->count++] = rest.nodes[rest.first++];
		}
	}
}

static bool is_child(const struct graph *graph, uint32_t node, uint32_t parent)
{
	return graph_node_is_linked(graph, node) && graph_node(graph, node)->parent == parent;
}

/*
 * Cuts a list down to what fits, keeping the children and then the nearest that are not occluded.
 *
 * Inside a tight cluster, some neighbor is always slightly nearer to any far node, so the plain
 * rule would prune every link out of the cluster. A link therefore goes only if a neighbor is
 * clearly nearer. But in many dimensions the list then often stays full, and would be pruned at
 * every insert. In that case the short links that the plain rule would prune, the spares, go too.
 */
static void prune(const struct graph *graph, uint32_t node, unsigned level,
		  struct neighbor_list *list)
{
	struct scored_node ranked[COUNT_OF(list->nodes)];
	size_t count = list->count, room = graph_max_links(graph, level), needed_count = 0;
	bool has_lengths = graph->config.space != SPACE_IP;
	uint32_t needed[MAX_LINKS];
	struct candidates rest;
	double estimates[COUNT_OF(rest.nodes)];

	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(graph_node(graph, list->nodes[i]));
	neighbors_rank(graph, node, list, ranked);
	for (rest.first = rest.end = 0; rest.end < count; rest.end++) {
		struct scored_node link = ranked[rest.end];
		bool is_long = link.estimate > LONG_LINK_RATIO * ranked[count / 8].estimate;
		bool child = level == 0 && room && is_child(graph, link.node, node);
		double discount = has_lengths && link.estimate > 0 ? CLEARLY_NEARER : 1;

		rest.nodes[rest.end] = link.node;
		rest.reaches[rest.end] = child ? -INFINITY : link.estimate * discount;
		rest.strict_reaches[rest.end] = child || is_long ? -INFINITY : link.estimate;
		room -= child;
	}
	for (list->count = 0; rest.first < rest.end;) {
		bool child = rest.reaches[rest.first] == -INFINITY;
		bool is_spare = rest.strict_reaches[rest.first] == SPARE;
		uint32_t next = rest.nodes[rest.first++];

		if (!child && room == 0)
			continue;
		room -= !child;
		list->nodes[list->count++] = needed[needed_count] = next;
		needed_count += !is_spare;
		if (room == 0 || rest.first == rest.end)
			continue;
		/* The fine halves are not in the cache, and would change little. */
		estimate_rest(graph, &rest, next, precision_near(graph, next), estimates);
		if (!is_spare)
			mark_spares(&rest, estimates);
		drop_occluded(&rest, estimates);
	}
	if (list->count < graph_max_links(graph, level))
		return;
	memcpy(list->nodes, needed, needed_count * sizeof(*needed));
	list->count = needed_count;
}

/* Adds those of the nodes that the list lacks, and makes it fit. */
static void add_and_prune(const struct graph *graph, uint32_t from, unsigned level,
			  struct neighbor_list *list, const uint32_t *to, size_t count)
{
	size_t width = graph_max_links(graph, level);

	for (size_t i = 0; i < count; i++)
		if (!neighbors_contain(list, to[i]))
			list->nodes[list->count++] = to[i];
	neighbors_drop_tombstones(graph, list);
	if (list->count > width)
		prune(graph, from, level, list);
}

bool neighbors_append(struct graph *graph, uint32_t from, uint32_t to, unsigned level)
{
	assert(lock_is_held(&graph->link_lock));
	link_t *links = graph_node_links(graph, from, level);

	for (size_t i = 0, width = graph_max_links(graph, level); i < width; i++) {
		uint32_t next = link_read(&links[i]);

		if (!next)
			link_write(&links[i], to);
		if (!next || next == to)
			return true;
	}
	return false;
}

void neighbors_connect(struct graph *graph, uint32_t from, uint32_t to, unsigned level)
{
	struct neighbor_list list;

	if (neighbors_append(graph, from, to, level))
		return;
	neighbors_read(graph, from, level, &list);
	add_and_prune(graph, from, level, &list, &to, 1);
	neighbors_write(graph, from, level, &list);
}

/* Whether `after`, which was made from the list `before` without the lock, may replace it. */
static bool is_still_valid(const struct graph *graph, uint32_t node, unsigned level,
			   const struct neighbor_list *before, const struct neighbor_list *after)
{
	struct neighbor_list now;

	neighbors_read(graph, node, level, &now);
	if (now.count != before->count ||
	    memcmp(now.nodes, before->nodes, now.count * sizeof(*now.nodes)) != 0)
		return false;
	for (size_t i = 0; level == 0 && i < now.count; i++)
		if (is_child(graph, now.nodes[i], node) && !neighbors_contain(after, now.nodes[i]))
			return false;
	return true;
}

void neighbors_connect_unlocked(struct graph *graph, uint32_t from, const uint32_t *to,
				size_t count, unsigned level)
{
	struct neighbor_list before, after;

	for (bool done = false; !done;) {
		neighbors_read(graph, from, level, &before);
		memcpy(after.nodes, before.nodes, before.count * sizeof(*before.nodes));
		after.count = before.count;
		add_and_prune(graph, from, level, &after, to, count);

		lock_acquire(&graph->link_lock);
		done = !is_alive(graph, from);
		if (!done && is_still_valid(graph, from, level, &before, &after)) {
			neighbors_drop_tombstones(graph, &after);
			neighbors_write(graph, from, level, &after);
			done = true;
		}
		lock_release(&graph->link_lock);
	}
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
	link_write(&graph_node(graph, node)->parent, parent);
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
		link_write(&graph_node(graph, child)->parent, 0);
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

	link_write(&graph_node(graph, node)->parent, 0);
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
