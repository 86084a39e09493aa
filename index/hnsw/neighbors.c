#include "index/hnsw/neighbors.h"

#include "index/hnsw/beam_search.h"

/* Estimates made at once: fewer waste less after the first that covers, more cost less each. */
#define COVER_BATCH 4
/* What is left of a squared distance, at most, when a neighbour is clearly on the way. */
#define CLEARLY_NEARER 0.85
/* A link leads out of a cluster if its squared length is this many times that of the near ones. */
#define WAY_OUT 1.5

void list_read(const struct graph *graph, uint32_t node, unsigned level, struct list *list)
{
	const link_t *links = node_links(graph, node, level);
	size_t width = level_width(graph, level), count = 0;

	for (; count < width; count++) {
		list->nodes[count] = link_read(&links[count]);
		if (!list->nodes[count])
			break;
	}
	list->count = count;
}

void list_write(struct graph *graph, uint32_t node, unsigned level, const struct list *list)
{
	link_t *links = node_links(graph, node, level);

	for (size_t i = 0; i < level_width(graph, level); i++)
		link_write(&links[i], i < list->count ? list->nodes[i] : 0);
}

bool list_has(const struct list *list, uint32_t node)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->nodes[i] == node)
			return true;
	return false;
}

void list_drop_dead(const struct graph *graph, struct list *list)
{
	list->count = nodes_keep_linked(graph, list->nodes, list->count);
}

/* Coarse estimates choose links as well as fine ones, wherever they were good enough to walk on. */
static enum grain grain_near(const struct graph *graph, uint32_t node)
{
	return node_at(graph, node)->blur == BLUR_NONE ? walk_grain(graph) : GRAIN_FINE;
}

void list_rank(const struct graph *graph, uint32_t node, const struct list *list,
	       struct candidate *ranked)
{
	double estimates[COUNT_OF(list->nodes)];
	struct probe probe;

	node_probe(graph, node, &probe);
	probe_score(&probe, grain_near(graph, node), list->nodes, list->count, estimates);
	for (size_t i = 0; i < list->count; i++)
		candidates_insert(ranked, i, (struct candidate){estimates[i], list->nodes[i]});
}

bool list_covers(const struct graph *graph, const struct list *list,
		 const struct candidate *candidate)
{
	enum grain grain = grain_near(graph, candidate->node);
	double estimates[COVER_BATCH];
	struct probe probe;

	node_probe(graph, candidate->node, &probe);
	for (size_t at = 0; at < list->count; at += COVER_BATCH) {
		size_t count = list->count - at < COVER_BATCH ? list->count - at : COVER_BATCH;
		bool covered = false;

		probe_estimate(&probe, grain, list->nodes + at, count, estimates);
		for (size_t i = 0; i < count; i++)
			covered |= estimates[i] < candidate->estimate;
		if (covered)
			return true;
	}
	return false;
}

void list_choose(const struct graph *graph, struct list *list, size_t most,
		 const struct candidate *ranked, size_t count)
{
	for (size_t i = 0; i < count && list->count < most; i++)
		if (!list_covers(graph, list, &ranked[i]))
			list->nodes[list->count++] = ranked[i].node;
}

static bool is_ward(const struct graph *graph, uint32_t node, uint32_t anchor)
{
	return node_is_linked(graph, node) && node_at(graph, node)->anchor == anchor;
}

/*
 * In a tight cluster, some neighbour is a hair nearer to every far node. So a link longer than
 * `spared_from` must be clearly covered to go, or the cluster would lose its ways out as it fills.
 */
static bool is_needless(const struct graph *graph, const struct list *kept, struct candidate link,
			double spared_from)
{
	if (graph->config.space != SPACE_IP && link.estimate > spared_from)
		link.estimate *= CLEARLY_NEARER;
	return list_covers(graph, kept, &link);
}

/* Spares the links that are over `stretch` times as long as the near ones. */
static void thin(const struct graph *graph, uint32_t node, unsigned level, double stretch,
		 struct list *list)
{
	struct candidate ranked[COUNT_OF(list->nodes)];
	size_t count = list->count, room = level_width(graph, level);
	bool ward[COUNT_OF(list->nodes)];

	list_rank(graph, node, list, ranked);
	for (size_t i = 0; i < count; i++) {
		// NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): list_rank sets them all
		ward[i] = level == 0 && is_ward(graph, ranked[i].node, node);
		room -= ward[i];
	}
	list->count = 0;
	for (size_t i = 0; i < count; i++) {
		if (!ward[i] && (room == 0 || is_needless(graph, list, ranked[i],
							  stretch * ranked[count / 8].estimate)))
			continue;
		room -= !ward[i];
		list->nodes[list->count++] = ranked[i].node;
	}
}

void links_connect(struct graph *graph, uint32_t from, uint32_t to, unsigned level)
{
	size_t width = level_width(graph, level);
	struct list list;

	list_read(graph, from, level, &list);
	if (list_has(&list, to))
		return;
	if (list.count < width) {
		link_write(&node_links(graph, from, level)[list.count], to);
		return;
	}
	list.nodes[list.count++] = to;
	list_drop_dead(graph, &list);
	if (list.count > width) {
		thin(graph, from, level, 0, &list);
		/* In many dimensions it often stays full, to be thinned at every insert. */
		if (list.count == width)
			thin(graph, from, level, WAY_OUT, &list);
	}
	list_write(graph, from, level, &list);
}

/* Wards may take half of a list; the rest is for links chosen on merit. */
static bool has_room_for_ward(const struct graph *graph, uint32_t node, struct list *wards)
{
	size_t kept = 0;

	list_read(graph, node, 0, wards);
	for (size_t i = 0; i < wards->count; i++)
		if (is_ward(graph, wards->nodes[i], node))
			wards->nodes[kept++] = wards->nodes[i];
	wards->count = kept;
	return kept < graph->config.max_neighbors;
}

static void adopt(struct graph *graph, uint32_t anchor, uint32_t node)
{
	node_at(graph, node)->anchor = anchor;
	links_connect(graph, anchor, node, 0);
}

/*
 * Anchors the node at the older node `at`, or among its descendants. It may displace a younger
 * ward, which then looks in its turn; since ages only fall, that ends.
 */
static void anchor_below(struct graph *graph, uint32_t at, uint32_t node)
{
	struct list wards;

	for (uint32_t turn = node; !has_room_for_ward(graph, at, &wards);) {
		/* A scattered choice keeps the tree shallow. */
		turn = turn * 2654435761U + 1;
		// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): a full node has wards
		uint32_t ward = wards.nodes[(uint64_t)turn * wards.count >> 32];

		if (node_is_older(graph, ward, node)) {
			at = ward;
			continue;
		}
		node_at(graph, ward)->anchor = 0;
		adopt(graph, at, node);
		at = node;
		node = ward;
	}
	adopt(graph, at, node);
}

void links_anchor(struct graph *graph, uint32_t node, const struct candidate *ranked, size_t count)
{
	uint32_t root = link_read(&graph->root), nearest_older = 0;
	struct list wards;

	node_at(graph, node)->anchor = 0;
	for (size_t i = 0; i < count; i++) {
		uint32_t near = ranked[i].node;

		if (!node_is_linked(graph, near) || !node_is_older(graph, near, node))
			continue;
		if (has_room_for_ward(graph, near, &wards)) {
			adopt(graph, near, node);
			return;
		}
		nearest_older = nearest_older ? nearest_older : near;
	}
	if (nearest_older) {
		anchor_below(graph, nearest_older, node);
	} else if (!node_is_linked(graph, root)) {
		link_write(&graph->root, node);
	} else if (node_is_older(graph, root, node)) {
		anchor_below(graph, root, node);
	} else {
		anchor_below(graph, node, root);
		link_write(&graph->root, node);
	}
}
