/* Saving the graph. Nodes are renumbered without gaps, and no code is written. */
#include "index/hnsw/format.h"
#include "index/hnsw/neighbors.h"
#include "index/hnsw/owners.h"

#include <endian.h>
#include <stdlib.h>

#define SPILL_BYTES ((size_t)4 << 20)

struct saver {
	const struct graph *graph;
	const uint32_t *numbers; /* of each slot in the saved graph, or 0 */
	struct buffer *out;
	const struct spill *spill;
	XXH3_state_t *checksum;
	size_t summed; /* the bytes of `out` that are in the checksum, or were there before */
};

static void put_words(struct buffer *out, uint32_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		words[i] = htole32(words[i]);
	buffer_add(out, words, count * sizeof(*words));
}

static void put_word(struct buffer *out, size_t word)
{
	put_words(out, &(uint32_t){(uint32_t)word}, 1);
}

/*
 * Numbers the nodes to be saved, and returns how many they are. An unrepaired tombstone is saved
 * too, without an owner, because its repair is still to do.
 */
static uint32_t number_nodes(const struct graph *graph, uint32_t *numbers)
{
	uint32_t count = 0;

	for (uint32_t node = 1; node < graph->node_end; node++) {
		enum graph_node_state state = graph_node_state(graph, node);

		if (state == NODE_WAITING || state == NODE_LINKED || state == NODE_UNREPAIRED)
			numbers[node] = ++count;
	}
	return count;
}

static void put_header(const struct saver *saver, uint32_t nodes)
{
	const struct graph *graph = saver->graph;
	uint32_t header[HEADER_WORDS] = {
		[HEADER_MAGIC] = GRAPH_MAGIC,
		[HEADER_VERSION] = GRAPH_VERSION,
		[HEADER_SPACE] = graph->config.space,
		[HEADER_DIMENSION] = (uint32_t)graph->config.dimension,
		[HEADER_MAX_NEIGHBORS] = (uint32_t)graph->config.max_neighbors,
		[HEADER_EF_CONSTRUCTION] = (uint32_t)graph->config.ef_construction,
		[HEADER_CODE_KIND] = graph->quantizer.kind,
		[HEADER_NODES] = nodes,
		[HEADER_OWNERS] = (uint32_t)graph->owner_count,
		[HEADER_ROOT] = saver->numbers[link_read(&graph->root)],
		[HEADER_ENTRY_POINT] = saver->numbers[link_read(&graph->entry_point)],
	};

	put_words(saver->out, header, HEADER_WORDS);
}

static void put_list(const struct saver *saver, uint32_t node, unsigned level)
{
	struct neighbor_list list;
	size_t kept = 0;

	neighbors_read(saver->graph, node, level, &list);
	for (size_t i = 0; i < list.count; i++)
		if (saver->numbers[list.nodes[i]] &&
		    graph_node_state(saver->graph, list.nodes[i]) != NODE_WAITING)
			list.nodes[kept++] = saver->numbers[list.nodes[i]];
	put_word(saver->out, kept);
	put_words(saver->out, list.nodes, kept);
}

static void put_node(const struct saver *saver, uint32_t slot)
{
	const struct graph_node *node = graph_node(saver->graph, slot);

	if (graph_node_state(saver->graph, slot) == NODE_WAITING) {
		put_word(saver->out, node->level | SAVED_WAITING);
		return;
	}
	uint32_t words[] = {
		node->level | (uint32_t)node->ambiguity << SAVED_AMBIGUITY_SHIFT,
		node->link_order,
		graph_node_state(saver->graph, slot) == NODE_LINKED ? saver->numbers[node->parent]
								    : 0,
	};
	put_words(saver->out, words, COUNT_OF(words));
	for (unsigned level = 0; level <= node->level; level++)
		put_list(saver, slot, level);
}

static void put_owner(const struct saver *saver, uint32_t owner)
{
	const struct graph *graph = saver->graph;

	put_word(saver->out, owner);
	put_word(saver->out, owners_count_parts(graph, owner));
	for (uint32_t at = graph_first_ref_of_owner(graph, owner); at;
	     at = graph_ref_ties(graph, at).next_part)
		put_word(saver->out, saver->numbers[graph_ref(graph, at)->node]);
}

static void add_to_checksum(struct saver *saver)
{
	XXH3_64bits_update(saver->checksum, saver->out->data + saver->summed,
			   saver->out->size - saver->summed);
}

static int spill_if_large(struct saver *saver, struct error *err)
{
	if (saver->out->failed)
		return error_nomem(err);
	if (!saver->spill || saver->out->size < SPILL_BYTES)
		return 0;
	add_to_checksum(saver);
	saver->summed = 0;
	return saver->spill->take(saver->spill->context, saver->out, err);
}

static int put_graph(struct saver *saver, struct graph *graph, uint32_t *numbers, struct error *err)
{
	int rc = 0;

	lock_acquire(&graph->link_lock);
	put_header(saver, number_nodes(graph, numbers));
	for (uint32_t node = 1; rc == 0 && node < graph->node_end; node++) {
		if (numbers[node])
			put_node(saver, node);
		rc = spill_if_large(saver, err);
	}
	lock_release(&graph->link_lock);

	for (uint32_t owner = 0; rc == 0 && owner < graph->owner_end; owner++) {
		if (graph_first_ref_of_owner(graph, owner))
			put_owner(saver, owner);
		rc = spill_if_large(saver, err);
	}
	return rc < 0 ? rc : buffer_check(saver->out, err);
}

int hnsw_save(struct hnsw *index, struct buffer *out, const struct spill *spill, struct error *err)
{
	struct graph *graph = index->graph;
	CLEANUP(free_pointer) uint32_t *numbers = calloc(graph->node_end, sizeof(*numbers));
	struct saver saver = {graph, numbers, out, spill, XXH3_createState(), out->size};
	int rc = numbers && saver.checksum ? 0 : error_nomem(err);

	if (rc == 0) {
		XXH3_64bits_reset(saver.checksum);
		rc = put_graph(&saver, graph, numbers, err);
	}
	if (rc == 0) {
		add_to_checksum(&saver);
		put_word(out, (uint32_t)XXH3_64bits_digest(saver.checksum));
	}
	XXH3_freeState(saver.checksum);
	return rc < 0 ? rc : buffer_check(out, err);
}
