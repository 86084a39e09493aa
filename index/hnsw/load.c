/*
 * Loading a saved graph, which may be damaged. Memory is taken only in proportion to the bytes
 * read, and that for the codes only once the whole graph has proved sound.
 */
#include "index/hnsw/format.h"
#include "index/hnsw/neighbors.h"
#include "index/hnsw/owners.h"

#include <endian.h>
#include <stdlib.h>

struct loader {
	struct graph *graph;
	struct span rest;
	bool overrun; /* a word past the end was read, as 0 */
	uint32_t header[HEADER_WORDS];
};

static int damaged(struct error *err, const char *what)
{
	return error_set(err, EINVAL, "the saved graph is damaged: %s", what);
}

static uint32_t take_word(struct loader *loader)
{
	uint32_t word;

	if (loader->rest.size < sizeof(word)) {
		loader->overrun = true;
		return 0;
	}
	memcpy(&word, loader->rest.data, sizeof(word));
	loader->rest.data += sizeof(word);
	loader->rest.size -= sizeof(word);
	return le32toh(word);
}

static int read_header(struct loader *loader, const struct hnsw_config *config, struct error *err)
{
	const uint32_t *header = loader->header;

	if (loader->rest.size < (HEADER_WORDS + 1) * sizeof(uint32_t))
		return damaged(err, "it is cut short");
	loader->rest.size -= sizeof(uint32_t);
	struct loader trailer = {.rest = {loader->rest.data + loader->rest.size, sizeof(uint32_t)}};
	if (take_word(&trailer) != graph_checksum(loader->rest.data, loader->rest.size))
		return damaged(err, "its checksum is wrong");

	for (size_t i = 0; i < HEADER_WORDS; i++)
		loader->header[i] = take_word(loader);
	if (header[HEADER_MAGIC] != GRAPH_MAGIC || header[HEADER_VERSION] != GRAPH_VERSION)
		return error_set(err, EINVAL, "the saved graph is of an unknown format");
	if (header[HEADER_SPACE] != config->space ||
	    header[HEADER_DIMENSION] != config->dimension ||
	    header[HEADER_MAX_NEIGHBORS] != config->max_neighbors ||
	    header[HEADER_EF_CONSTRUCTION] != config->ef_construction)
		return error_set(err, EINVAL, "the saved graph was built with other settings");
	if (header[HEADER_CODE_KIND] >= CODE_KINDS || header[HEADER_NODES] >= MAX_SLOTS ||
	    header[HEADER_NODES] > loader->rest.size / (2 * sizeof(uint32_t)) ||
	    header[HEADER_ROOT] > header[HEADER_NODES] ||
	    header[HEADER_ENTRY_POINT] > header[HEADER_NODES])
		return damaged(err, "its header is impossible");
	return 0;
}

static bool is_node(const struct loader *loader, uint32_t number)
{
	return number >= 1 && number <= loader->header[HEADER_NODES];
}

static int read_list(struct loader *loader, uint32_t node, unsigned level, struct error *err)
{
	link_t *links = graph_node_links(loader->graph, node, level);
	uint32_t count = take_word(loader);

	if (count > graph_max_links(loader->graph, level))
		return damaged(err, "a list is too long");
	for (uint32_t i = 0; i < count; i++) {
		uint32_t next = take_word(loader);

		if (!is_node(loader, next))
			return damaged(err, "a link leads nowhere");
		link_write(&links[i], next);
	}
	return 0;
}

static int read_node(struct loader *loader, struct error *err)
{
	struct graph *graph = loader->graph;
	uint32_t flags = take_word(loader);

	if (loader->overrun || flags >> SAVED_AMBIGUITY_SHIFT >= AMBIGUITY_KINDS)
		return damaged(err, "a node is missing or of an unknown kind");
	uint32_t slot = graph_append_node(graph, flags & SAVED_LEVEL);
	if (!slot)
		return error_nomem(err);
	struct graph_node *node = graph_node(graph, slot);
	graph_node_set_state(graph, slot, flags & SAVED_WAITING ? NODE_WAITING : NODE_LINKED);
	if (flags & SAVED_WAITING)
		return 0;

	node->ambiguity = (uint8_t)(flags >> SAVED_AMBIGUITY_SHIFT);
	node->link_order = take_word(loader);
	link_write(&node->parent, take_word(loader));
	if (node->parent > loader->header[HEADER_NODES] || node->link_order > MAX_SLOTS)
		return damaged(err, "a node's parent or age is impossible");
	if (node->link_order >= graph->next_link_order)
		graph->next_link_order = node->link_order + 1;
	graph->linked_count++;
	graph->ambiguity_counts[node->ambiguity]++;

	int rc = 0;
	for (unsigned level = 0; rc == 0 && level <= node->level; level++)
		rc = read_list(loader, slot, level, err);
	return rc;
}

static int read_owner(struct loader *loader, struct error *err)
{
	struct graph *graph = loader->graph;
	uint32_t owner = take_word(loader), parts = take_word(loader), ref = 0;

	if (owner >= graph->unrestored_end || graph_first_ref_of_owner(graph, owner) ||
	    parts == 0 || parts > loader->rest.size / sizeof(uint32_t))
		return damaged(err, "an owner is impossible");
	int rc = owners_reserve(graph, owner, parts, err);
	if (rc < 0)
		return rc;
	bit_flip(graph->unrestored, owner);
	while (parts-- > 0) {
		uint32_t node = take_word(loader);

		if (!is_node(loader, node))
			return damaged(err, "a part has no node");
		ref = owners_append(graph, owner, ref, node);
	}
	return 0;
}

/* Checks the whole graph, and puts the tombstones and the waiting nodes back in the backlog. */
static int validate_and_requeue(struct graph *graph, struct error *err)
{
	uint32_t waiting = graph->node_end - 1 - graph->linked_count;

	for (uint32_t node = 1; node < graph->node_end; node++) {
		if (graph_node(graph, node)->first_ref)
			continue;
		if (!graph_node_is_linked(graph, node))
			return damaged(err, "a waiting node has no owner");
		graph_delete_node(graph, node);
	}
	if (graph_validate_links(graph, err) < 0) {
		err->code = err->code == ENOMEM ? ENOMEM : EINVAL;
		return error_prefix(err, "the saved graph is damaged: ");
	}
	int rc = code_table_reserve(graph, graph->node_end, err);
	if (rc == 0)
		rc = graph_reserve_loaded(graph, waiting, err);
	for (uint32_t node = 1; rc == 0 && node < graph->node_end; node++)
		if (graph_node_state(graph, node) == NODE_WAITING)
			graph_enqueue(graph, node);
	return rc;
}

static int read_graph(struct loader *loader, size_t owner_limit, struct error *err)
{
	struct graph *graph = loader->graph;
	int rc = 0;

	graph->unrestored = calloc(owner_limit / 64 + 1, sizeof(uint64_t));
	if (!graph->unrestored)
		return error_nomem(err);
	graph->unrestored_end = owner_limit;
	graph->root = loader->header[HEADER_ROOT];
	graph->entry_point = loader->header[HEADER_ENTRY_POINT];

	for (uint32_t i = 0; rc == 0 && i < loader->header[HEADER_NODES]; i++)
		rc = read_node(loader, err);
	for (uint32_t i = 0; rc == 0 && i < loader->header[HEADER_OWNERS]; i++)
		rc = read_owner(loader, err);
	if (rc < 0)
		return rc;
	if (loader->overrun || loader->rest.size)
		return damaged(err, "its length is wrong");
	return validate_and_requeue(graph, err);
}

int hnsw_load(const struct hnsw_config *config, struct span saved, size_t owner_limit,
	      struct hnsw **out, struct error *err)
{
	struct loader loader = {.rest = saved};
	struct hnsw *index = NULL;
	int rc = read_header(&loader, config, err);

	if (rc < 0)
		return rc;
	rc = hnsw_create_with_codes(config, (enum code_kind)loader.header[HEADER_CODE_KIND], &index,
				    err);
	if (rc < 0)
		return rc;
	loader.graph = index->graph;
	rc = read_graph(&loader, owner_limit, err);
	if (rc < 0) {
		hnsw_destroy(index);
		return rc;
	}
	*out = index;
	return 0;
}
