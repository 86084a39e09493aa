#include "index/hnsw/owners.h"

#include <xxhash.h>

static uint32_t *bucket_of(const struct graph *graph, struct row row)
{
	uint64_t hash = 0;

	for (enum grain grain = 0; grain < GRAINS; grain++)
		hash = hash * 3 + XXH3_64bits(row.halves[grain], graph->codec.half_sizes[grain]);
	return (uint32_t *)graph->buckets.data + (hash & (graph->bucket_count - 1));
}

static void enter_bucket(struct graph *graph, uint32_t node)
{
	uint32_t *bucket = bucket_of(graph, node_row(graph, node));

	node_at(graph, node)->next = *bucket;
	*bucket = node;
}

bool node_has_row(const struct graph *graph, uint32_t node, struct row row)
{
	for (enum grain grain = 0; grain < GRAINS; grain++)
		if (memcmp(node_row(graph, node).halves[grain], row.halves[grain],
			   graph->codec.half_sizes[grain]) != 0)
			return false;
	return true;
}

uint32_t rows_find(const struct graph *graph, struct row row)
{
	uint32_t node = graph->bucket_count ? *bucket_of(graph, row) : 0;

	while (node && !node_has_row(graph, node, row))
		node = node_at(graph, node)->next;
	return node;
}

int rows_reserve(struct graph *graph, size_t count, struct error *err)
{
	size_t buckets = graph->bucket_count ? graph->bucket_count : 8;

	while (buckets < graph->filed_count + count)
		buckets *= 2;
	if (buckets == graph->bucket_count)
		return 0;
	if (!region_reserve(&graph->buckets, buckets * sizeof(uint32_t)))
		return error_nomem(err);
	graph->bucket_count = buckets;
	memset(graph->buckets.data, 0, buckets * sizeof(uint32_t));
	for (uint32_t node = 1; node < graph->node_end; node++)
		if (node_at(graph, node)->filed)
			enter_bucket(graph, node);
	return 0;
}

void rows_file_in_place(struct graph *graph, uint32_t node)
{
	enter_bucket(graph, node);
	node_at(graph, node)->filed = true;
	graph->filed_count++;
}

void rows_file(struct graph *graph, uint32_t node, struct row row)
{
	for (enum grain grain = 0; grain < GRAINS; grain++)
		memcpy(node_row(graph, node).halves[grain], row.halves[grain],
		       graph->codec.half_sizes[grain]);
	rows_file_in_place(graph, node);
}

static void unfile_row(struct graph *graph, uint32_t node)
{
	uint32_t *from = bucket_of(graph, node_row(graph, node));

	while (*from != node)
		from = &node_at(graph, *from)->next;
	*from = node_at(graph, node)->next;
	node_at(graph, node)->filed = false;
	graph->filed_count--;
}

int owners_reserve(struct graph *graph, uint32_t owner, size_t parts, struct error *err)
{
	size_t entries = (size_t)graph->entry_count + 1 + parts, owners = (size_t)owner + 1;

	if (owner == HNSW_NO_OWNER || parts > MAX_SLOTS || entries > MAX_SLOTS)
		return error_set(err, EFBIG, "an index holds at most %u vectors", MAX_SLOTS - 1);
	if (!region_reserve(&graph->entries, entries * sizeof(struct entry)) ||
	    !region_reserve(&graph->owners, owners * sizeof(uint32_t)))
		return error_nomem(err);
	for (; graph->owner_end < owners; graph->owner_end++)
		((uint32_t *)graph->owners.data)[graph->owner_end] = 0;
	return 0;
}

uint32_t owners_append(struct graph *graph, uint32_t owner, uint32_t previous, uint32_t node)
{
	uint32_t entry = graph->free_entry, twin = node_at(graph, node)->first_entry;

	if (entry)
		graph->free_entry = entry_at(graph, entry)->next_part;
	else
		entry = graph->entry_end++;
	graph->entry_count++;
	*entry_at(graph, entry) = (struct entry){.owner = owner, .node = node, .next_twin = twin};
	if (twin)
		entry_at(graph, twin)->previous_twin = entry;
	node_at(graph, node)->first_entry = entry;

	if (previous) {
		entry_at(graph, entry)->part = entry_at(graph, previous)->part + 1;
		entry_at(graph, previous)->next_part = entry;
	} else {
		((uint32_t *)graph->owners.data)[owner] = entry;
		graph->owner_count++;
	}
	return entry;
}

size_t owners_count_parts(const struct graph *graph, uint32_t owner)
{
	size_t parts = 0;

	for (uint32_t at = owner_entry(graph, owner); at; at = entry_at(graph, at)->next_part)
		parts++;
	return parts;
}

static void drop_entry(struct graph *graph, uint32_t number)
{
	struct entry *entry = entry_at(graph, number);
	struct node *node = node_at(graph, entry->node);

	if (entry->next_twin)
		entry_at(graph, entry->next_twin)->previous_twin = entry->previous_twin;
	if (entry->previous_twin)
		entry_at(graph, entry->previous_twin)->next_twin = entry->next_twin;
	else
		node->first_entry = entry->next_twin;
	if (!node->first_entry) {
		if (node->filed)
			unfile_row(graph, entry->node);
		graph_kill(graph, entry->node);
	}
	*entry = (struct entry){.next_part = graph->free_entry};
	graph->free_entry = number;
	graph->entry_count--;
}

void owners_remove(struct graph *graph, uint32_t owner)
{
	uint32_t entry = owner_entry(graph, owner);

	if (!entry)
		return;
	if (owner < graph->unrestored_end && bit_test(graph->unrestored, owner))
		bit_flip(graph->unrestored, owner);
	((uint32_t *)graph->owners.data)[owner] = 0;
	graph->owner_count--;
	while (entry) {
		uint32_t next = entry_at(graph, entry)->next_part;

		drop_entry(graph, entry);
		entry = next;
	}
}

static uint32_t node_for(struct graph *graph, const float *vector)
{
	codec_encode(&graph->codec, vector, graph->staged);

	uint32_t node = rows_find(graph, graph->staged);
	if (!node) {
		node = graph_new_node(graph);
		rows_file(graph, node, graph->staged);
		graph_enqueue(graph, node);
	}
	return node;
}

int owners_add(struct graph *graph, uint32_t owner, const float *vectors, size_t parts,
	       struct error *err)
{
	size_t dimension = graph->config.dimension;
	int rc = owners_reserve(graph, owner, parts, err);

	if (rc == 0)
		rc = codec_check(vectors, parts * dimension, err);
	if (rc == 0)
		rc = rows_reserve(graph, parts, err);
	if (rc == 0)
		rc = graph_reserve(graph, parts, err);
	if (rc < 0)
		return rc;

	owners_remove(graph, owner);
	uint32_t entry = 0;
	for (size_t part = 0; part < parts; part++)
		entry = owners_append(graph, owner, entry,
				      node_for(graph, vectors + part * dimension));
	graph_measure(graph);
	return 0;
}
