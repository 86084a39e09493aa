/*
 * Creating the graph, growing its arrays, and allocating and deleting its nodes. graph.h has the
 * invariants.
 */
#include "index/hnsw/graph.h"

#include "index/hnsw/workspace.h"

#include <stdlib.h>
#include <xxhash.h>

#define MAX_EF_CONSTRUCTION 4096

static int check_config(const struct hnsw_config *config, struct error *err)
{
	if (config->dimension < 1 || config->dimension > QUANTIZER_MAX_DIMENSION)
		return error_set(err, EINVAL, "the dimension must be 1 to %d",
				 QUANTIZER_MAX_DIMENSION);
	if (config->max_neighbors < 2 || config->max_neighbors > MAX_NEIGHBORS)
		return error_set(err, EINVAL, "max_neighbors must be 2 to %d", MAX_NEIGHBORS);
	if (config->ef_construction < 1 || config->ef_construction > MAX_EF_CONSTRUCTION)
		return error_set(err, EINVAL, "ef_construction must be 1 to %d",
				 MAX_EF_CONSTRUCTION);
	return 0;
}

/* These locks are held for microseconds, less than it takes to sleep and wake. */
static void init_spinning_mutex(pthread_mutex_t *mutex)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ADAPTIVE_NP);
	pthread_mutex_init(mutex, &attributes);
	pthread_mutexattr_destroy(&attributes);
}

int graph_create(const struct hnsw_config *config, enum code_kind kind,
		 pthread_rwlock_t *resize_lock, struct graph **out, struct error *err)
{
	int rc = check_config(config, err);
	if (rc < 0)
		return rc;
	struct graph *graph = calloc(1, sizeof(*graph));
	if (!graph)
		return error_nomem(err);

	graph->config = *config;
	graph->resize_lock = resize_lock;
	graph->ref_end = 1;
	quantizer_init(&graph->quantizer, config->space, config->dimension, kind,
		       config->code_bits);
	init_spinning_mutex(&graph->link_lock);
	init_spinning_mutex(&graph->state_lock);
	char *scratch_code = malloc(quantizer_code_size(&graph->quantizer));
	if (scratch_code)
		graph->scratch_code = quantizer_code_in(&graph->quantizer, scratch_code);
	/* Slot 0 is never used, so that the node "none" has a state that can be read: free. */
	graph_append_node(graph, 0);
	if (!scratch_code || graph->node_end == 0) {
		graph_destroy(graph);
		return error_nomem(err);
	}
	graph_update_memory_use(graph);
	*out = graph;
	return 0;
}

void graph_destroy(struct graph *graph)
{
	if (!graph)
		return;
	struct region *regions[] = {
		&graph->nodes,
		&graph->halves[PRECISION_COARSE],
		&graph->halves[PRECISION_FINE],
		&graph->links,
		&graph->upper_links,
		&graph->refs,
		&graph->ties,
		&graph->owners,
		&graph->buckets,
		&graph->waiting.positions,
		&graph->states,
	};
	for (size_t i = 0; i < COUNT_OF(regions); i++)
		region_finish(regions[i]);
	assert(!graph->round);
	workspaces_destroy(graph);
	pthread_mutex_destroy(&graph->link_lock);
	pthread_mutex_destroy(&graph->state_lock);
	free(graph->scratch_code.halves[PRECISION_COARSE]);
	free(graph->unrestored);
	free(graph);
}

static size_t list_size(const struct graph *graph, unsigned level)
{
	return graph_max_links(graph, level) * sizeof(link_t);
}

void graph_update_memory_use(struct graph *graph)
{
	size_t nodes = graph->node_end;
	size_t memory = sizeof(*graph) + quantizer_code_size(&graph->quantizer) +
			graph->waiting.positions.size;

	memory += region_use(&graph->states, nodes);
	memory += region_use(&graph->nodes, nodes * sizeof(struct graph_node));
	for (enum precision precision = 0; precision < PRECISION_COUNT; precision++)
		memory += region_use(&graph->halves[precision],
				     nodes * graph->quantizer.half_sizes[precision]);
	memory += region_use(&graph->links, nodes * list_size(graph, 0));
	memory += region_use(&graph->upper_links, graph->upper_end * list_size(graph, 1));
	memory += region_use(&graph->refs, graph->ref_end * sizeof(struct vector_ref));
	memory += region_use(&graph->ties, graph->ties_end * sizeof(struct ref_ties));
	memory += region_use(&graph->owners, graph->owner_end * sizeof(uint32_t));
	memory += region_use(&graph->buckets, graph->bucket_count * sizeof(uint32_t));
	atomic_store_explicit(&graph->array_memory, memory, memory_order_relaxed);
}

void graph_chain_append(struct graph *graph, struct graph_chain *chain, uint32_t node)
{
	graph_node(graph, node)->next = 0;
	graph_chain_move(graph, chain, &(struct graph_chain){node, node, 1});
}

uint32_t graph_chain_take(struct graph *graph, struct graph_chain *chain)
{
	assert(lock_is_held(&graph->state_lock));
	uint32_t node = chain->first;

	if (node) {
		chain->first = graph_node(graph, node)->next;
		chain->count--;
	}
	return node;
}

void graph_chain_move(struct graph *graph, struct graph_chain *to, struct graph_chain *from)
{
	assert(lock_is_held(&graph->state_lock) || lock_is_held_for_writing(graph->resize_lock));
	if (from->count == 0)
		return;
	if (to->count)
		graph_node(graph, to->last)->next = from->first;
	else
		to->first = from->first;
	to->last = from->last;
	to->count += from->count;
	*from = (struct graph_chain){0};
}

/*
 * The highest level of a slot, from a hash of its number. Each level has one in max_neighbors of
 * the slots of the level below.
 */
static unsigned slot_level(const struct graph *graph, uint32_t slot)
{
	uint64_t chance = XXH3_64bits(&slot, sizeof(slot));
	uint64_t fraction = UINT64_MAX / graph->config.max_neighbors;
	unsigned level = 0;

	for (; level < MAX_LEVEL && chance < fraction; level++)
		fraction /= graph->config.max_neighbors;
	return level;
}

/* Makes room for this many slots and upper lists in all, except for their codes. */
static bool reserve_slots(struct graph *graph, size_t slots, size_t upper_lists)
{
	return upper_lists <= UINT32_MAX && region_reserve(&graph->states, slots) &&
	       region_reserve(&graph->nodes, slots * sizeof(struct graph_node)) &&
	       region_reserve(&graph->links, slots * list_size(graph, 0)) &&
	       region_reserve(&graph->upper_links, upper_lists * list_size(graph, 1));
}

static void clear_node(struct graph *graph, uint32_t slot)
{
	struct graph_node *node = graph_node(graph, slot);

	node->first_ref = 0;
	link_write(&node->parent, 0);
	atomic_store_explicit(&node->ambiguity, AMBIGUITY_NONE, memory_order_relaxed);
	node->is_hashed = false;
	for (unsigned level = 0; level <= node->level; level++)
		memset((void *)graph_node_links(graph, slot, level), 0, list_size(graph, level));
}

/* Appends a free slot, for which there is room. */
static uint32_t open_slot(struct graph *graph, unsigned level)
{
	uint32_t slot = graph->node_end++;

	*graph_node(graph, slot) =
		(struct graph_node){.upper = graph->upper_end, .level = (uint8_t)level};
	graph_node_set_state(graph, slot, NODE_FREE);
	graph->upper_end += level;
	return slot;
}

uint32_t graph_append_node(struct graph *graph, unsigned level)
{
	if (!reserve_slots(graph, (size_t)graph->node_end + 1, (size_t)graph->upper_end + level))
		return 0;
	uint32_t slot = open_slot(graph, level);
	clear_node(graph, slot);
	return slot;
}

/*
 * Moves the unfinished positions to a new array with room for `count` more. A queue that was once
 * long thus gives its memory back.
 */
static bool reserve_queue(struct insert_queue *queue, size_t count)
{
	size_t used = (queue->end - queue->start) * sizeof(link_t);
	struct region positions = {0};

	if (!region_reserve(&positions, 2 * used + (count + 64) * sizeof(link_t)))
		return false;
	if (used)
		memcpy(positions.data, (void *)insert_queue_at(queue, queue->start), used);
	region_finish(&queue->positions);
	queue->positions = positions;
	queue->base = queue->start;
	return true;
}

static bool queue_has_room(const struct insert_queue *queue, size_t count)
{
	return (queue->end - queue->base + count) * sizeof(link_t) <= queue->positions.size;
}

/* Makes room in every array. They may move, so no worker may run. */
static bool grow(struct graph *graph, size_t slots, size_t upper_lists, size_t queued)
{
	if (slots > graph->node_capacity) {
		/*
		 * Grow ahead of need, since each growth stops the workers and enlarges every
		 * workspace.
		 */
		slots += slots / 16;
		upper_lists += upper_lists / 16;
	}
	if (!reserve_slots(graph, slots, upper_lists))
		return false;
	/* A byte more, so that even an empty half has an address. */
	for (enum precision precision = 0; precision < PRECISION_COUNT; precision++)
		if (!region_reserve(&graph->halves[precision],
				    slots * graph->quantizer.half_sizes[precision] + 1))
			return false;
	if (slots > graph->node_capacity)
		graph->node_capacity = (uint32_t)slots;
	return queue_has_room(&graph->waiting, queued) || reserve_queue(&graph->waiting, queued);
}

int graph_reserve(struct graph *graph, size_t count, struct error *err)
{
	lock_acquire(&graph->state_lock);
	size_t unused = graph->free.count, spare = unused + graph->swept.count;
	lock_release(&graph->state_lock);

	size_t slots = graph->node_end + (count > spare ? count - spare : 0);
	size_t upper_lists = graph->upper_end;
	if (slots > MAX_SLOTS)
		return error_set(err, EFBIG, "an index holds at most %u vectors", MAX_SLOTS - 1);
	for (uint32_t slot = graph->node_end; slot < slots; slot++)
		upper_lists += slot_level(graph, slot);

	/* Swept slots become free only under the write lock (invariant 3). */
	bool reclaim = count > unused && spare > unused;
	if (!reclaim && slots <= graph->node_capacity && queue_has_room(&graph->waiting, count) &&
	    upper_lists * list_size(graph, 1) <= graph->upper_links.size)
		return 0;

	lock_acquire_write(graph->resize_lock);
	graph_chain_move(graph, &graph->free, &graph->swept);
	bool grown = grow(graph, slots, upper_lists, count);
	lock_release_rwlock(graph->resize_lock);
	return grown ? 0 : error_nomem(err);
}

int graph_reserve_loaded(struct graph *graph, size_t waiting, struct error *err)
{
	if (!grow(graph, graph->node_end, graph->upper_end, waiting))
		return error_nomem(err);
	for (enum precision precision = 0; precision < PRECISION_COUNT; precision++)
		region_expect(&graph->halves[precision],
			      graph->node_end * graph->quantizer.half_sizes[precision]);
	return 0;
}

uint32_t graph_new_node(struct graph *graph)
{
	lock_acquire(&graph->state_lock);
	uint32_t slot = graph_chain_take(graph, &graph->free);
	if (!slot)
		slot = open_slot(graph, slot_level(graph, graph->node_end));
	assert(slot < graph->node_capacity && graph_node_state(graph, slot) == NODE_FREE);
	lock_release(&graph->state_lock);
	clear_node(graph, slot);
	return slot;
}

void graph_enqueue(struct graph *graph, uint32_t node)
{
	assert(queue_has_room(&graph->waiting, 1));
	lock_acquire(&graph->state_lock);
	graph_node_set_state(graph, node, NODE_WAITING);
	link_write(insert_queue_at(&graph->waiting, graph->waiting.end++), node);
	graph->waiting_count++;
	lock_release(&graph->state_lock);
}

void graph_delete_node(struct graph *graph, uint32_t node)
{
	assert(!graph_node(graph, node)->first_ref && !graph_node(graph, node)->is_hashed);
	lock_acquire(&graph->state_lock);
	if (graph_node_state(graph, node) == NODE_WAITING) {
		graph_node_set_state(graph, node, NODE_CANCELLED);
	} else {
		assert(graph_node_is_linked(graph, node));
		graph_node_set_state(graph, node, NODE_UNREPAIRED);
		graph_chain_append(graph, &graph->unrepaired, node);
		graph->unrepaired_count++;
		graph->tombstone_count++;
		graph->linked_count--;
		graph->ambiguity_counts[graph_node(graph, node)->ambiguity]--;
	}
	lock_release(&graph->state_lock);
}
