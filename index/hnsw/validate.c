/*
 * Checking the invariants that graph.h states. A loaded graph may break any, so each is an error
 * and not an assertion.
 */
#include "index/hnsw/neighbors.h"
#include "index/hnsw/owners.h"

#include <stdlib.h>

#define broken(err, ...) error_set(err, EIO, __VA_ARGS__)

/* Whether the node has links, and may be linked to. */
static bool in_graph(const struct graph *graph, uint32_t node)
{
	return graph_node_state(graph, node) >= (graph->round ? NODE_WAITING : NODE_LINKED);
}

/* Whether the node may be a parent, the root or the entry point. */
static bool in_tree(const struct graph *graph, uint32_t node)
{
	return graph_node_is_linked(graph, node) ||
	       graph_node_state(graph, node) == NODE_UNREPAIRED;
}

/* What the lists that were checked so far say about one node. */
struct incoming_links {
	uint32_t list;	   /* the last list that links to it, to notice a repeated link */
	uint16_t children; /* nodes that name it as their parent */
	bool linked_by_parent;
};

static int check_list(const struct graph *graph, uint32_t node, unsigned level,
		      struct incoming_links *incoming, struct error *err)
{
	uint32_t serial = level ? graph->node_end + graph_node(graph, node)->upper + level : node;
	struct neighbor_list list;

	neighbors_read(graph, node, level, &list);
	for (size_t i = 0; i < list.count; i++) {
		uint32_t next = list.nodes[i];

		if (next >= graph->node_end || next == node || !in_graph(graph, next) ||
		    graph_node(graph, next)->level < level || incoming[next].list == serial)
			return broken(err, "node %u has a bad link to %u on level %u", node, next,
				      level);
		incoming[next].list = serial;
		incoming[next].linked_by_parent |=
			level == 0 && graph_node(graph, next)->parent == node;
	}
	return 0;
}

/*
 * Each parent is older than its child, so following them ends at the root. This proves that the
 * node can be reached.
 */
static int check_parent(const struct graph *graph, uint32_t node, struct incoming_links *incoming,
			struct error *err)
{
	uint32_t parent = graph_node(graph, node)->parent;

	if (node == graph->root)
		return parent ? broken(err, "the root has a parent") : 0;
	if (!in_tree(graph, parent) || !incoming[node].linked_by_parent ||
	    graph_node(graph, parent)->link_order >= graph_node(graph, node)->link_order)
		return broken(err, "node %u may be unreachable: it has no parent", node);
	if (++incoming[parent].children > graph->config.max_neighbors)
		return broken(err, "node %u has too many children", parent);
	return 0;
}

static int compare_link_orders(const void *a, const void *b)
{
	uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;

	return (first > second) - (first < second);
}

/* Of two nodes with the same link_order, neither could become the other's parent. */
static int check_link_orders(const struct graph *graph, struct error *err)
{
	CLEANUP(free_pointer) uint32_t *orders = calloc(graph->node_end, sizeof(*orders));
	size_t count = 0;

	if (!orders)
		return error_nomem(err);
	for (uint32_t node = 1; node < graph->node_end; node++)
		if (graph_node_is_linked(graph, node))
			orders[count++] = graph_node(graph, node)->link_order;
	qsort(orders, count, sizeof(*orders), compare_link_orders);
	for (size_t i = 1; i < count; i++)
		if (orders[i] == orders[i - 1])
			return broken(err, "two nodes have the same age");
	return 0;
}

int graph_validate_links(const struct graph *graph, struct error *err)
{
	CLEANUP(free_pointer)
	struct incoming_links *incoming = calloc(graph->node_end, sizeof(*incoming));
	int rc = 0;

	if (!incoming)
		return error_nomem(err);
	if ((graph->root && !in_tree(graph, graph->root)) ||
	    (graph->entry_point && !in_tree(graph, graph->entry_point)))
		return broken(err, "the root or the entry point is not in the graph");
	for (uint32_t node = 1; node < graph->node_end; node++) {
		if (!in_graph(graph, node))
			continue;
		for (unsigned level = 0; rc == 0 && level <= graph_node(graph, node)->level;
		     level++)
			rc = check_list(graph, node, level, incoming, err);
	}
	for (uint32_t node = 1; rc == 0 && node < graph->node_end; node++)
		if (graph_node_is_linked(graph, node))
			rc = check_parent(graph, node, incoming, err);
	return rc < 0 ? rc : check_link_orders(graph, err);
}

static int check_node(const struct graph *graph, uint32_t slot, size_t *refs, struct error *err)
{
	const struct graph_node *node = graph_node(graph, slot);
	bool live =
		graph_node_state(graph, slot) == NODE_WAITING || graph_node_is_linked(graph, slot);
	uint32_t previous = 0;

	if (live != (node->first_ref != 0) || live != node->is_hashed)
		return broken(err, "node %u's state does not suit its refs", slot);
	if (live && !code_table_find(graph, graph_node_code(graph, slot)))
		return broken(err, "node %u cannot be found by its code", slot);
	for (uint32_t at = node->first_ref; at; at = graph_ref_ties(graph, at).next_duplicate) {
		if (graph_ref(graph, at)->node != slot ||
		    graph_ref_ties(graph, at).previous_duplicate != previous)
			return broken(err, "node %u's refs are inconsistent", slot);
		previous = at;
		++*refs;
	}
	return 0;
}

static int check_nodes(const struct graph *graph, struct error *err)
{
	size_t states[NODE_SWEEPING + 1] = {0}, refs = 0, ambiguous = 0, queued = 0;

	for (uint32_t node = 1; node < graph->node_end; node++) {
		int rc = check_node(graph, node, &refs, err);
		if (rc < 0)
			return rc;
		states[graph_node_state(graph, node)]++;
		ambiguous += graph_node_is_linked(graph, node) &&
			     graph_node(graph, node)->ambiguity == AMBIGUITY_FINE;
	}
	for (size_t position = graph->waiting.start; position < graph->waiting.end; position++)
		queued += link_read(insert_queue_at(&graph->waiting, position)) != 0;

	if (refs != graph->vector_count || ambiguous != graph->ambiguity_counts[AMBIGUITY_FINE] ||
	    queued != graph->waiting_count ||
	    states[NODE_WAITING] + states[NODE_CANCELLED] != queued ||
	    states[NODE_LINKED] != graph->linked_count ||
	    states[NODE_UNREPAIRED] != graph->unrepaired_count ||
	    states[NODE_UNREPAIRED] != graph->unrepaired.count ||
	    states[NODE_REPAIRED] != graph->repaired.count ||
	    states[NODE_SWEEPING] != graph->sweeping.count ||
	    states[NODE_UNREPAIRED] + states[NODE_REPAIRED] + states[NODE_SWEEPING] !=
		    graph->tombstone_count ||
	    states[NODE_FREE] != (size_t)graph->free.count + graph->swept.count)
		return broken(err, "the counts of nodes are wrong");
	return 0;
}

static int check_owners(const struct graph *graph, struct error *err)
{
	size_t owners = 0, refs = 0;

	for (uint32_t owner = 0; owner < graph->owner_end; owner++) {
		uint32_t part = 0;

		for (uint32_t at = graph_first_ref_of_owner(graph, owner); at;
		     at = graph_ref_ties(graph, at).next_part)
			if (graph_ref(graph, at)->owner != owner ||
			    graph_ref_ties(graph, at).part != part++)
				return broken(err, "owner %u's parts are inconsistent", owner);
		owners += part != 0;
		refs += part;
	}
	if (owners != graph->owner_count || refs != graph->vector_count)
		return broken(err, "the counts of owners are wrong");
	return 0;
}

int hnsw_validate(struct hnsw *index, struct error *err)
{
	lock_acquire_write(&index->resize_lock);
	int rc = check_owners(index->graph, err);
	if (rc == 0)
		rc = check_nodes(index->graph, err);
	if (rc == 0)
		rc = graph_validate_links(index->graph, err);
	lock_release_rwlock(&index->resize_lock);
	return rc;
}
