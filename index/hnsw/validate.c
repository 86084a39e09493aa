/* Checking the invariants that graph.h states. */
#include "index/hnsw/neighbors.h"
#include "index/hnsw/owners.h"

#include <stdlib.h>

#define broken(err, ...) error_set(err, EIO, __VA_ARGS__)

/* Whether it has links, and may be linked to. */
static bool in_graph(const struct graph *graph, uint32_t node)
{
	return node_state(graph, node) >= NODE_LINKED;
}

/* Whether it may be an anchor, the root or the top. */
static bool in_tree(const struct graph *graph, uint32_t node)
{
	return node_is_linked(graph, node) || node_state(graph, node) == NODE_REMOVED;
}

struct tally {
	uint32_t list;	/* the last that linked to the node */
	uint16_t wards; /* that name it as their anchor */
	bool held;	/* by its anchor */
};

static int check_list(const struct graph *graph, uint32_t node, unsigned level,
		      struct tally *tallies, struct error *err)
{
	uint32_t serial = level ? graph->node_end + node_at(graph, node)->upper + level : node;
	struct list list;

	list_read(graph, node, level, &list);
	for (size_t i = 0; i < list.count; i++) {
		uint32_t next = list.nodes[i];

		if (next >= graph->node_end || next == node || !in_graph(graph, next) ||
		    node_at(graph, next)->level < level || tallies[next].list == serial)
			return broken(err, "node %u has a bad link to %u on level %u", node, next,
				      level);
		tallies[next].list = serial;
		tallies[next].held |= level == 0 && node_at(graph, next)->anchor == node;
	}
	return 0;
}

/* Anchors grow older and so end at the root: this proves that the node can be reached. */
static int check_anchor(const struct graph *graph, uint32_t node, struct tally *tallies,
			struct error *err)
{
	uint32_t anchor = node_at(graph, node)->anchor;

	if (node == graph->root)
		return anchor ? broken(err, "the root has an anchor") : 0;
	if (!in_tree(graph, anchor) || !tallies[node].held ||
	    node_at(graph, anchor)->birth >= node_at(graph, node)->birth)
		return broken(err, "node %u may be unreachable: it has no anchor", node);
	if (++tallies[anchor].wards > graph->config.max_neighbors)
		return broken(err, "node %u anchors too many", anchor);
	return 0;
}

static int compare_births(const void *a, const void *b)
{
	uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;

	return (first > second) - (first < second);
}

/* Of two nodes of one age, neither could become the other's anchor. */
static int check_births(const struct graph *graph, struct error *err)
{
	CLEANUP(free_pointer) uint32_t *births = calloc(graph->node_end, sizeof(*births));
	size_t count = 0;

	if (!births)
		return error_nomem(err);
	for (uint32_t node = 1; node < graph->node_end; node++)
		if (node_is_linked(graph, node))
			births[count++] = node_at(graph, node)->birth;
	qsort(births, count, sizeof(*births), compare_births);
	for (size_t i = 1; i < count; i++)
		if (births[i] == births[i - 1])
			return broken(err, "two nodes have the same age");
	return 0;
}

int graph_validate_links(const struct graph *graph, struct error *err)
{
	CLEANUP(free_pointer) struct tally *tallies = calloc(graph->node_end, sizeof(*tallies));
	int rc = 0;

	if (!tallies)
		return error_nomem(err);
	if ((graph->root && !in_tree(graph, graph->root)) ||
	    (graph->top && !in_tree(graph, graph->top)))
		return broken(err, "the root or the top is not in the graph");
	for (uint32_t node = 1; node < graph->node_end; node++) {
		if (!in_graph(graph, node))
			continue;
		for (unsigned level = 0; rc == 0 && level <= node_at(graph, node)->level; level++)
			rc = check_list(graph, node, level, tallies, err);
	}
	for (uint32_t node = 1; rc == 0 && node < graph->node_end; node++)
		if (node_is_linked(graph, node))
			rc = check_anchor(graph, node, tallies, err);
	return rc < 0 ? rc : check_births(graph, err);
}

static int check_node(const struct graph *graph, uint32_t slot, size_t *entries, struct error *err)
{
	const struct node *node = node_at(graph, slot);
	bool live = node_state(graph, slot) == NODE_WAITING || node_is_linked(graph, slot);
	uint32_t previous = 0;

	if (live != (node->first_entry != 0) || live != node->filed)
		return broken(err, "node %u's state does not suit its entries", slot);
	if (live && !rows_find(graph, node_row(graph, slot)))
		return broken(err, "node %u cannot be found by its row", slot);
	for (uint32_t at = node->first_entry; at; at = entry_at(graph, at)->next_twin) {
		if (entry_at(graph, at)->node != slot ||
		    entry_at(graph, at)->previous_twin != previous)
			return broken(err, "node %u's entries are tangled", slot);
		previous = at;
		++*entries;
	}
	return 0;
}

static int check_nodes(const struct graph *graph, struct error *err)
{
	size_t states[NODE_SWEEPING + 1] = {0}, entries = 0, blurred = 0, queued = 0;

	for (uint32_t node = 1; node < graph->node_end; node++) {
		int rc = check_node(graph, node, &entries, err);
		if (rc < 0)
			return rc;
		states[node_state(graph, node)]++;
		blurred += node_is_linked(graph, node) && node_at(graph, node)->blur == BLUR_FINE;
	}
	for (size_t place = graph->waiting.start; place < graph->waiting.end; place++)
		queued += link_read(queue_place(&graph->waiting, place)) != 0;

	if (entries != graph->entry_count || blurred != graph->blur_counts[BLUR_FINE] ||
	    queued != graph->waiting_count ||
	    states[NODE_WAITING] + states[NODE_CANCELLED] != queued ||
	    states[NODE_LINKED] != graph->linked_count ||
	    states[NODE_REMOVED] != graph->removed_count ||
	    states[NODE_REMOVED] != graph->removed.count ||
	    states[NODE_BYPASSED] != graph->bypassed.count ||
	    states[NODE_SWEEPING] != graph->sweeping.count ||
	    states[NODE_REMOVED] + states[NODE_BYPASSED] + states[NODE_SWEEPING] !=
		    graph->dead_count ||
	    states[NODE_FREE] != (size_t)graph->free.count + graph->swept.count)
		return broken(err, "the counts of nodes are wrong");
	return 0;
}

static int check_owners(const struct graph *graph, struct error *err)
{
	size_t owners = 0, entries = 0;

	for (uint32_t owner = 0; owner < graph->owner_end; owner++) {
		uint32_t part = 0;

		for (uint32_t at = owner_entry(graph, owner); at;
		     at = entry_at(graph, at)->next_part)
			if (entry_at(graph, at)->owner != owner ||
			    entry_at(graph, at)->part != part++)
				return broken(err, "owner %u's parts are tangled", owner);
		owners += part != 0;
		entries += part;
	}
	if (owners != graph->owner_count || entries != graph->entry_count)
		return broken(err, "the counts of owners are wrong");
	return 0;
}

int hnsw_validate(struct hnsw *index, struct error *err)
{
	pthread_rwlock_wrlock(&index->shape);
	int rc = check_owners(index->graph, err);
	if (rc == 0)
		rc = check_nodes(index->graph, err);
	if (rc == 0)
		rc = graph_validate_links(index->graph, err);
	pthread_rwlock_unlock(&index->shape);
	return rc;
}
