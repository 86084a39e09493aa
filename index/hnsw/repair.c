/*
 * Removing tombstones from the graph. No node knows which others link to it, so this takes two
 * steps. The repair comes at once: the tombstone's own neighbors get other links in its place, and
 * its children get new parents. The one-way links that remain are replaced by a sweep of the whole
 * graph, which waits for enough tombstones to be worth its cost, and then frees their slots.
 *
 * A tombstone's code is never read, because after loading it has none.
 */
#include "index/hnsw/jobs.h"
#include "index/hnsw/neighbors.h"

/* A sweep is due when one slot in this many is a repaired tombstone. */
#define SWEEP_ONE_IN 32
/* The slots that one job sweeps, if none of their lists has to change. */
#define SWEEP_SLOTS_PER_JOB 256
/* The most tombstones whose lists are read in a search for live nodes. */
#define MAX_TOMBSTONES_FOLLOWED 64
/* How many of the nearest nodes are tried in place of each link to a tombstone. */
#define TRIES_PER_LINK 8

/*
 * Adds to `live` the linked nodes that the tombstones link to. If those are few, it goes on through
 * further tombstones. It leaves out the nodes that the workspace has visited.
 */
static void find_beyond_tombstones(struct workspace *workspace, struct neighbor_list *tombstones,
				   unsigned level, struct neighbor_list *live)
{
	const struct graph *graph = workspace->graph;
	size_t direct = tombstones->count, enough = graph->config.max_neighbors;
	size_t most = 2 * graph_max_links(graph, 0) < MAX_LINKS ? 2 * graph_max_links(graph, 0)
								: MAX_LINKS;
	struct neighbor_list next;

	for (size_t i = 0; i < tombstones->count && (i < direct || live->count < enough); i++) {
		neighbors_read(graph, tombstones->nodes[i], level, &next);
		for (size_t j = 0; j < next.count; j++) {
			uint32_t node = next.nodes[j];

			if (!workspace_visit(workspace, node))
				continue;
			if (!graph_node_is_linked(graph, node)) {
				if (tombstones->count < MAX_TOMBSTONES_FOLLOWED)
					tombstones->nodes[tombstones->count++] = node;
			} else if (live->count < most) {
				live->nodes[live->count++] = node;
			}
		}
	}
}

/*
 * Divides a node's list into linked nodes and tombstones. Afterwards the node and its list are the
 * only ones marked as visited.
 */
static void split_list(struct workspace *workspace, uint32_t node, unsigned level,
		       struct neighbor_list *live, struct neighbor_list *tombstones)
{
	size_t kept = 0;

	neighbors_read(workspace->graph, node, level, live);
	workspace_clear_visited(workspace);
	workspace_visit(workspace, node);
	tombstones->count = 0;
	for (size_t i = 0; i < live->count; i++) {
		uint32_t next = live->nodes[i];

		workspace_visit(workspace, next);
		if (graph_node_is_linked(workspace->graph, next))
			live->nodes[kept++] = next;
		else
			tombstones->nodes[tombstones->count++] = next;
	}
	live->count = kept;
}

/* Replaces a node's links to tombstones with links to what those link to. */
static void replace_tombstone_links(struct workspace *workspace, uint32_t node, unsigned level)
{
	struct graph *graph = workspace->graph;
	struct scored_node ranked[MAX_LINKS];
	struct neighbor_list list, tombstones, beyond;

	split_list(workspace, node, level, &list, &tombstones);
	size_t kept = list.count, most = kept + tombstones.count,
	       tries = TRIES_PER_LINK * tombstones.count;

	beyond.count = 0;
	find_beyond_tombstones(workspace, &tombstones, level, &beyond);
	neighbors_rank(graph, node, &beyond, ranked);
	neighbors_select(graph, &list, most, ranked, beyond.count < tries ? beyond.count : tries,
			 1);
	neighbors_write(graph, node, level, &list);
	for (size_t i = kept; i < list.count; i++)
		neighbors_connect(graph, list.nodes[i], node, level);
}

/* Finds the linked nodes that a node links to, directly or through tombstones. */
static void find_live_neighbors(struct workspace *workspace, uint32_t node, unsigned level,
				struct neighbor_list *live)
{
	struct neighbor_list tombstones;

	split_list(workspace, node, level, live, &tombstones);
	find_beyond_tombstones(workspace, &tombstones, level, live);
}

/*
 * Gives a parent to a node whose own was deleted: one of its neighbors, or if none is older, one of
 * its old parent's.
 */
static void find_new_parent(struct workspace *workspace, uint32_t node,
			    const struct neighbor_list *siblings)
{
	struct graph *graph = workspace->graph;
	struct scored_node ranked[MAX_LINKS];
	struct neighbor_list near;

	find_live_neighbors(workspace, node, 0, &near);
	bool any_older = false;
	for (size_t i = 0; i < near.count; i++)
		any_older |= graph_node_is_older(graph, near.nodes[i], node);
	for (size_t i = 0; !any_older && i < siblings->count && near.count < MAX_LINKS; i++)
		if (workspace_visit(workspace, siblings->nodes[i]))
			near.nodes[near.count++] = siblings->nodes[i];
	neighbors_rank(graph, node, &near, ranked);
	neighbors_assign_parent(graph, node, ranked, near.count);
	/*
	 * The parent must be older and so may be far away. A link from the nearest node lets
	 * searches find this one.
	 */
	if (near.count && graph_node_is_linked(graph, ranked[0].node))
		neighbors_connect(graph, ranked[0].node, node, 0);
}

/* Makes the tombstone's highest live neighbor the entry point, or failing that the root. */
static void replace_entry_point(struct workspace *workspace, uint32_t tombstone)
{
	struct graph *graph = workspace->graph;
	uint32_t root = link_read(&graph->root);
	struct neighbor_list live;

	for (unsigned level = graph_node(graph, tombstone)->level + 1U; level-- > 0;) {
		find_live_neighbors(workspace, tombstone, level, &live);
		if (live.count) {
			link_write(&graph->entry_point, live.nodes[0]);
			return;
		}
	}
	link_write(&graph->entry_point, root);
}

/* Makes the graph independent of a tombstone, except for one-way links to it. */
static void repair_around(struct workspace *workspace, uint32_t tombstone)
{
	assert(lock_is_held(&workspace->graph->link_lock));
	assert(graph_node_state(workspace->graph, tombstone) == NODE_UNREPAIRED);
	struct graph *graph = workspace->graph;
	struct neighbor_list neighbors, theirs;

	if (link_read(&graph->root) == tombstone)
		link_write(&graph->root, 0);
	for (unsigned level = graph_node(graph, tombstone)->level + 1U; level-- > 0;) {
		neighbors_read(graph, tombstone, level, &neighbors);
		neighbors.count = graph_keep_linked_nodes(graph, neighbors.nodes, neighbors.count);
		for (size_t i = 0; i < neighbors.count; i++) {
			neighbors_read(graph, neighbors.nodes[i], level, &theirs);
			if (neighbors_contain(&theirs, tombstone))
				replace_tombstone_links(workspace, neighbors.nodes[i], level);
		}
	}
	/* The list is now that of level 0, which has all the children. */
	for (size_t i = 0; i < neighbors.count; i++)
		if (graph_node(graph, neighbors.nodes[i])->parent == tombstone)
			find_new_parent(workspace, neighbors.nodes[i], &neighbors);
	if (link_read(&graph->entry_point) == tombstone || !link_read(&graph->entry_point))
		replace_entry_point(workspace, tombstone);
}

bool repair_next(struct workspace *workspace)
{
	assert(lock_is_held(workspace->graph->resize_lock));
	struct graph *graph = workspace->graph;

	if (graph->unrepaired_count == 0)
		return false;
	lock_acquire(&graph->link_lock);
	lock_acquire(&graph->state_lock);
	uint32_t node = graph_chain_take(graph, &graph->unrepaired);
	lock_release(&graph->state_lock);

	if (node) {
		repair_around(workspace, node);
		lock_acquire(&graph->state_lock);
		graph_node_set_state(graph, node, NODE_REPAIRED);
		graph_chain_append(graph, &graph->repaired, node);
		graph->unrepaired_count--;
		lock_release(&graph->state_lock);
	}
	lock_release(&graph->link_lock);
	return node != 0;
}

size_t sweep_backlog(const struct graph *graph)
{
	assert(lock_is_held(&graph->state_lock));
	bool due = (size_t)graph->repaired.count * SWEEP_ONE_IN >= graph->node_end;

	return graph->sweeping.count + (due ? graph->repaired.count : 0);
}

static void set_states(struct graph *graph, const struct graph_chain *chain,
		       enum graph_node_state state)
{
	for (uint32_t node = chain->first; node; node = graph_node(graph, node)->next)
		graph_node_set_state(graph, node, state);
}

/*
 * Removes a node's links to the tombstones being swept, and returns whether it had any. A linked
 * node gets other links in their place; a tombstone does not need them.
 */
static bool sweep_node(struct workspace *workspace, uint32_t node)
{
	struct graph *graph = workspace->graph;
	enum graph_node_state state = graph_node_state(graph, node);
	bool changed = false;
	struct neighbor_list list;

	if (state != NODE_LINKED && state != NODE_UNREPAIRED && state != NODE_REPAIRED)
		return false;
	for (unsigned level = 0; level <= graph_node(graph, node)->level; level++) {
		size_t kept = 0;

		neighbors_read(graph, node, level, &list);
		for (size_t i = 0; i < list.count; i++)
			if (graph_node_state(graph, list.nodes[i]) != NODE_SWEEPING)
				list.nodes[kept++] = list.nodes[i];
		if (kept == list.count)
			continue;
		list.count = kept;
		if (state == NODE_LINKED)
			replace_tombstone_links(workspace, node, level);
		else
			neighbors_write(graph, node, level, &list);
		changed = true;
	}
	/* replace_entry_point looks only at neighbors, so a higher node may exist. */
	if (state == NODE_LINKED &&
	    graph_node(graph, node)->level >
		    graph_node(graph, link_read(&graph->entry_point))->level)
		link_write(&graph->entry_point, node);
	return changed;
}

/* Begins a sweep if one is due, and returns whether one is under way. */
static bool begin_sweep(struct graph *graph)
{
	assert(lock_is_held(&graph->link_lock));
	if (graph->sweeping.count)
		return true;
	lock_acquire(&graph->state_lock);
	if (sweep_backlog(graph) && !graph->round)
		graph_chain_move(graph, &graph->sweeping, &graph->repaired);
	graph->sweep_at = 1;
	graph->sweep_end = graph->node_end;
	lock_release(&graph->state_lock);
	set_states(graph, &graph->sweeping, NODE_SWEEPING);
	return graph->sweeping.count != 0;
}

static void end_sweep(struct graph *graph)
{
	set_states(graph, &graph->sweeping, NODE_FREE);
	lock_acquire(&graph->state_lock);
	graph->tombstone_count -= graph->sweeping.count;
	graph_chain_move(graph, &graph->swept, &graph->sweeping);
	lock_release(&graph->state_lock);
}

bool sweep_next(struct workspace *workspace)
{
	assert(lock_is_held(workspace->graph->resize_lock));
	struct graph *graph = workspace->graph;

	lock_acquire(&graph->state_lock);
	bool wanted = sweep_backlog(graph) != 0 && !graph->round;
	lock_release(&graph->state_lock);
	if (!wanted)
		return false;

	lock_acquire(&graph->link_lock);
	bool sweeping = begin_sweep(graph);
	for (size_t effort = 0; sweeping && effort < SWEEP_SLOTS_PER_JOB;) {
		effort += sweep_node(workspace, graph->sweep_at++) ? SWEEP_SLOTS_PER_JOB / 8 : 1;
		if (graph->sweep_at == graph->sweep_end) {
			end_sweep(graph);
			break;
		}
	}
	lock_release(&graph->link_lock);
	return sweeping;
}
