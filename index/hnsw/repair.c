/*
 * Unlinking dead nodes. No node knows who links to it, so this takes two steps. At once, the dead
 * node's own neighbours are routed round it, and its wards get new anchors. The one-way links that
 * remain are mended by a sweep of the whole graph, which waits for enough dead nodes to share its
 * cost, and frees their slots.
 *
 * A dead node's row is never used: after loading there is none.
 */
#include "index/hnsw/jobs.h"
#include "index/hnsw/neighbors.h"

/* A sweep is due when one slot in this many is bypassed. */
#define SWEEP_SHARE 32
/* The slots that one job sweeps, if none needs mending. */
#define SWEEP_STRETCH 256
/* The most dead nodes whose lists are read in a search for live ones. */
#define MOST_DETOURS 64
/* The nearest nodes that are tried in place of each dead link. */
#define TRIES_PER_LINK 8

/*
 * Finds the live nodes that the dead ones link to. If those are few, it goes on through the dead
 * that they link to. Nodes that the walker has seen are left out.
 */
static void look_past(struct walker *walker, struct list *dead, unsigned level, struct list *live)
{
	const struct graph *graph = walker->graph;
	size_t direct = dead->count, enough = graph->config.max_neighbors;
	size_t most = 2 * level_width(graph, 0) < MAX_LINKS ? 2 * level_width(graph, 0) : MAX_LINKS;
	struct list next;

	for (size_t i = 0; i < dead->count && (i < direct || live->count < enough); i++) {
		list_read(graph, dead->nodes[i], level, &next);
		for (size_t j = 0; j < next.count; j++) {
			uint32_t node = next.nodes[j];

			if (!walker_see(walker, node))
				continue;
			if (!node_is_linked(graph, node)) {
				if (dead->count < MOST_DETOURS)
					dead->nodes[dead->count++] = node;
			} else if (live->count < most) {
				live->nodes[live->count++] = node;
			}
		}
	}
}

/* Moves the dead of a node's list to `dead`, and leaves the walker having seen them all. */
static void split_list(struct walker *walker, uint32_t node, unsigned level, struct list *live,
		       struct list *dead)
{
	size_t kept = 0;

	list_read(walker->graph, node, level, live);
	walker_forget(walker);
	walker_see(walker, node);
	dead->count = 0;
	for (size_t i = 0; i < live->count; i++) {
		uint32_t next = live->nodes[i];

		walker_see(walker, next);
		if (node_is_linked(walker->graph, next))
			live->nodes[kept++] = next;
		else
			dead->nodes[dead->count++] = next;
	}
	live->count = kept;
}

/* Replaces a node's links to the dead with links to what lies beyond them. */
static void mend(struct walker *walker, uint32_t node, unsigned level)
{
	struct graph *graph = walker->graph;
	struct candidate ranked[MAX_LINKS];
	struct list list, dead, beyond;

	split_list(walker, node, level, &list, &dead);
	size_t kept = list.count, most = kept + dead.count, tries = TRIES_PER_LINK * dead.count;

	beyond.count = 0;
	look_past(walker, &dead, level, &beyond);
	list_rank(graph, node, &beyond, ranked);
	list_choose(graph, &list, most, ranked, beyond.count < tries ? beyond.count : tries);
	list_write(graph, node, level, &list);
	for (size_t i = kept; i < list.count; i++)
		links_connect(graph, list.nodes[i], node, level);
}

/* The live nodes that a node links to, directly or through the dead. */
static void find_neighbours(struct walker *walker, uint32_t node, unsigned level, struct list *live)
{
	struct list dead;

	split_list(walker, node, level, live, &dead);
	look_past(walker, &dead, level, live);
}

static void anchor_afresh(struct walker *walker, uint32_t node, const struct list *siblings)
{
	struct graph *graph = walker->graph;
	struct candidate ranked[MAX_LINKS];
	struct list near;

	find_neighbours(walker, node, 0, &near);
	bool any_older = false;
	for (size_t i = 0; i < near.count; i++)
		any_older |= node_is_older(graph, near.nodes[i], node);
	for (size_t i = 0; !any_older && i < siblings->count && near.count < MAX_LINKS; i++)
		if (walker_see(walker, siblings->nodes[i]))
			near.nodes[near.count++] = siblings->nodes[i];
	list_rank(graph, node, &near, ranked);
	links_anchor(graph, node, ranked, near.count);
	/* The anchor has to be older and so may be far, where no search for this node would go. */
	if (near.count && node_is_linked(graph, ranked[0].node))
		links_connect(graph, ranked[0].node, node, 0);
}

static void replace_top(struct walker *walker, uint32_t dead)
{
	struct graph *graph = walker->graph;
	uint32_t root = link_read(&graph->root);
	struct list live;

	for (unsigned level = node_at(graph, dead)->level + 1U; level-- > 0;) {
		find_neighbours(walker, dead, level, &live);
		if (live.count) {
			link_write(&graph->top, live.nodes[0]);
			return;
		}
	}
	link_write(&graph->top, root);
}

static void bypass(struct walker *walker, uint32_t dead)
{
	struct graph *graph = walker->graph;
	struct list neighbours, theirs;

	if (link_read(&graph->root) == dead)
		link_write(&graph->root, 0);
	for (unsigned level = node_at(graph, dead)->level + 1U; level-- > 0;) {
		list_read(graph, dead, level, &neighbours);
		list_drop_dead(graph, &neighbours);
		for (size_t i = 0; i < neighbours.count; i++) {
			list_read(graph, neighbours.nodes[i], level, &theirs);
			if (list_has(&theirs, dead))
				mend(walker, neighbours.nodes[i], level);
		}
	}
	for (size_t i = 0; i < neighbours.count; i++)
		if (node_at(graph, neighbours.nodes[i])->anchor == dead)
			anchor_afresh(walker, neighbours.nodes[i], &neighbours);
	if (link_read(&graph->top) == dead || !link_read(&graph->top))
		replace_top(walker, dead);
}

bool repair_next(struct walker *walker)
{
	struct graph *graph = walker->graph;

	if (graph->removed_count == 0)
		return false;
	pthread_mutex_lock(&graph->edit);
	pthread_mutex_lock(&graph->queue);
	uint32_t node = chain_take(graph, &graph->removed);
	pthread_mutex_unlock(&graph->queue);

	if (node) {
		bypass(walker, node);
		pthread_mutex_lock(&graph->queue);
		node_set_state(graph, node, NODE_BYPASSED);
		chain_add(graph, &graph->bypassed, node);
		graph->removed_count--;
		pthread_mutex_unlock(&graph->queue);
	}
	pthread_mutex_unlock(&graph->edit);
	return node != 0;
}

size_t sweep_backlog(const struct graph *graph)
{
	bool due = (size_t)graph->bypassed.count * SWEEP_SHARE >= graph->node_end;

	return graph->sweeping.count + (due ? graph->bypassed.count : 0);
}

static void set_states(struct graph *graph, const struct chain *chain, enum node_state state)
{
	for (uint32_t node = chain->first; node; node = node_at(graph, node)->next)
		node_set_state(graph, node, state);
}

/* Returns whether it mended any list. The dead that stay need only lose those that go. */
static bool sweep_node(struct walker *walker, uint32_t node)
{
	struct graph *graph = walker->graph;
	enum node_state state = node_state(graph, node);
	bool mended = false;
	struct list list;

	if (state != NODE_LINKED && state != NODE_REMOVED && state != NODE_BYPASSED)
		return false;
	for (unsigned level = 0; level <= node_at(graph, node)->level; level++) {
		size_t kept = 0;

		list_read(graph, node, level, &list);
		for (size_t i = 0; i < list.count; i++)
			if (node_state(graph, list.nodes[i]) != NODE_SWEEPING)
				list.nodes[kept++] = list.nodes[i];
		if (kept == list.count)
			continue;
		list.count = kept;
		if (state == NODE_LINKED)
			mend(walker, node, level);
		else
			list_write(graph, node, level, &list);
		mended = true;
	}
	/* A dead top's heir was merely the highest node within reach. */
	if (state == NODE_LINKED &&
	    node_at(graph, node)->level > node_at(graph, link_read(&graph->top))->level)
		link_write(&graph->top, node);
	return mended;
}

/* Returns whether a sweep is under way. */
static bool begin_sweep(struct graph *graph)
{
	if (graph->sweeping.count)
		return true;
	pthread_mutex_lock(&graph->queue);
	if (sweep_backlog(graph))
		chain_move(graph, &graph->sweeping, &graph->bypassed);
	graph->sweep_at = 1;
	graph->sweep_end = graph->node_end;
	pthread_mutex_unlock(&graph->queue);
	set_states(graph, &graph->sweeping, NODE_SWEEPING);
	return graph->sweeping.count != 0;
}

static void end_sweep(struct graph *graph)
{
	set_states(graph, &graph->sweeping, NODE_FREE);
	pthread_mutex_lock(&graph->queue);
	graph->dead_count -= graph->sweeping.count;
	chain_move(graph, &graph->swept, &graph->sweeping);
	pthread_mutex_unlock(&graph->queue);
}

bool sweep_next(struct walker *walker)
{
	struct graph *graph = walker->graph;

	pthread_mutex_lock(&graph->queue);
	bool wanted = sweep_backlog(graph) != 0;
	pthread_mutex_unlock(&graph->queue);
	if (!wanted)
		return false;

	pthread_mutex_lock(&graph->edit);
	bool sweeping = begin_sweep(graph);
	for (size_t effort = 0; sweeping && effort < SWEEP_STRETCH;) {
		effort += sweep_node(walker, graph->sweep_at++) ? SWEEP_STRETCH / 8 : 1;
		if (graph->sweep_at == graph->sweep_end) {
			end_sweep(graph);
			break;
		}
	}
	pthread_mutex_unlock(&graph->edit);
	return sweeping;
}
