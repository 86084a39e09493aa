#include "index/walk.h"

#include <stdlib.h>

/* A smaller pool says too little about the spread of its distances. */
#define BLUR_SAMPLE 16

static bool fit_walker(struct walker *walker, size_t capacity)
{
	struct graph *graph = walker->graph;
	size_t nodes = (size_t)graph->node_capacity + 1;

	if (walker->mark_count < nodes) {
		uint8_t *marks = calloc(nodes, 1);
		if (!marks)
			return false;
		free(walker->marks);
		walker->marks = marks;
		walker->mark_count = nodes;
	}
	/* No node enters the pool twice. */
	size_t needed = capacity < nodes ? capacity : nodes;
	if (walker->allocated < needed) {
		struct candidate *pool = reallocarray(walker->pool, needed, sizeof(*pool));
		if (!pool)
			return false;
		walker->pool = pool;
		walker->allocated = needed;
	}
	walker->capacity = capacity;

	size_t memory = sizeof(*walker) + nodes + walker->allocated * sizeof(*walker->pool);
	if (memory != walker->memory)
		graph->walker_memory += memory - walker->memory;
	walker->memory = memory;
	return true;
}

struct walker *walker_acquire(struct graph *graph, size_t capacity)
{
	pthread_mutex_lock(&graph->queue);
	struct walker *walker = graph->idle_walkers;
	if (walker)
		graph->idle_walkers = walker->next;
	pthread_mutex_unlock(&graph->queue);

	if (!walker)
		walker = calloc(1, sizeof(*walker));
	if (!walker)
		return NULL;
	walker->graph = graph;
	if (!fit_walker(walker, capacity))
		walker_release(&walker);
	return walker;
}

void walker_release(struct walker **walker)
{
	if (!*walker)
		return;
	struct graph *graph = (*walker)->graph;

	pthread_mutex_lock(&graph->queue);
	(*walker)->next = graph->idle_walkers;
	graph->idle_walkers = *walker;
	pthread_mutex_unlock(&graph->queue);
	*walker = NULL;
}

void walkers_destroy(struct graph *graph)
{
	while (graph->idle_walkers) {
		struct walker *walker = graph->idle_walkers;

		graph->idle_walkers = walker->next;
		free(walker->marks);
		free(walker->pool);
		free(walker);
	}
}

void walker_forget(struct walker *walker)
{
	if (++walker->epoch == 0) {
		memset(walker->marks, 0, walker->mark_count);
		walker->epoch = 1;
	}
}

void walk_begin(struct walker *walker, const void *probe, size_t width,
		const struct hnsw_query *filter)
{
	walker_forget(walker);
	walker->probe = probe;
	walker->filter = filter;
	walker->width = width;
	walker->count = walker->accepted = walker->unexpanded = 0;
	walker->overflowed = false;
}

static bool filter_rejects(const struct walker *walker, uint32_t node)
{
	const struct graph *graph = walker->graph;

	for (uint32_t entry = node_at(graph, node)->first_entry; entry;
	     entry = entry_at(graph, entry)->next_twin)
		if (query_allows(walker->filter, entry_at(graph, entry)->owner))
			return false;
	return true;
}

/* After its equals, so that a walk does not depend on how the nodes are numbered. */
static inline size_t place_in_pool(const struct walker *walker, double estimate)
{
	const struct candidate *pool = walker->pool;
	size_t place = 0, span = walker->count;

	if (span == 0)
		return 0;
	while (span > 1) {
		size_t half = span / 2;

		place += pool[place + half - 1].estimate <= estimate ? half : 0;
		span -= half;
	}
	return place + (pool[place].estimate <= estimate);
}

static inline void offer(struct walker *walker, uint32_t node, double estimate)
{
	struct candidate *pool = walker->pool;

	if (walker->accepted == walker->width && estimate >= pool[walker->count - 1].estimate)
		return;
	if (!node_is_linked(walker->graph, node))
		return;
	if (walker->count == walker->capacity) {
		walker->overflowed = true;
		return;
	}
	bool rejected = walker->filter && filter_rejects(walker, node);
	size_t place = place_in_pool(walker, estimate);

	memmove(pool + place + 1, pool + place, (walker->count++ - place) * sizeof(*pool));
	pool[place] = (struct candidate){.estimate = estimate, .node = node, .rejected = rejected};
	if (place < walker->unexpanded)
		walker->unexpanded = place;
	walker->accepted += !rejected;
	if (walker->accepted > walker->width) {
		walker->accepted--;
		walker->count--;
	}
	if (walker->accepted == walker->width)
		while (pool[walker->count - 1].rejected)
			walker->count--;
}

void walk_seed(struct walker *walker, uint32_t node)
{
	const struct graph *graph = walker->graph;

	if (node_is_linked(graph, node) && walker_see(walker, node))
		offer(walker, node,
		      codec_estimate(&graph->codec, walker->probe, node_row(graph, node)));
}

static void fetch_links(const struct graph *graph, uint32_t node, unsigned level)
{
	const link_t *links = node_links(graph, node, level);

	__builtin_prefetch((const void *)links);
	__builtin_prefetch((const void *)(links + level_width(graph, level) - 1));
}

static void expand(struct walker *walker, uint32_t node, unsigned level)
{
	const struct graph *graph = walker->graph;
	const link_t *links = node_links(graph, node, level);
	size_t width = level_width(graph, level), count = 0;
	uint8_t *marks = walker->marks, epoch = walker->epoch;
	uint32_t unseen[MAX_LINKS];
	double estimates[MAX_LINKS];

	for (size_t i = 0; i < width; i++) {
		uint32_t next = link_read(&links[i]);

		if (!next)
			break;
		/* Without a branch, which would be mispredicted half the time. */
		unseen[count] = next;
		count += marks[next] != epoch;
		marks[next] = epoch;
	}
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(node_at(graph, unseen[i]));
	codec_estimate_many(&graph->codec, walker->probe, graph->rows.data, unseen, count,
			    estimates);
	for (size_t i = 0; i < count; i++)
		offer(walker, unseen[i], estimates[i]);
}

/* Moves `unexpanded` up to a candidate that is so, and returns whether there is one. */
static inline bool find_unexpanded(struct walker *walker)
{
	while (walker->unexpanded < walker->count && walker->pool[walker->unexpanded].expanded)
		walker->unexpanded++;
	return walker->unexpanded < walker->count;
}

bool walk_level(struct walker *walker, unsigned level, size_t most_steps)
{
	for (size_t steps = 0; find_unexpanded(walker); steps++) {
		struct candidate *nearest = &walker->pool[walker->unexpanded];

		if (steps == most_steps || walker->overflowed)
			return false;
		nearest->expanded = true;
		if (find_unexpanded(walker))
			fetch_links(walker->graph, walker->pool[walker->unexpanded].node, level);
		expand(walker, nearest->node, level);
	}
	return !walker->overflowed;
}

uint32_t walk_descend(struct walker *walker, const void *probe, unsigned level)
{
	const struct graph *graph = walker->graph;
	uint32_t node = link_read(&graph->top);

	walk_begin(walker, probe, 1, NULL);
	walk_seed(walker, node);
	for (unsigned above = node_at(graph, node)->level; above > level; above--) {
		/* Not left to walk_level, since the top may be dead and so not in the pool. */
		expand(walker, node, above);
		if (walker->count == 0)
			continue;
		walker->pool[0].expanded = walker->pool[0].node == node;
		walker->unexpanded = 0;
		walk_level(walker, above, SIZE_MAX);
		node = walker->pool[0].node;
	}
	return node;
}

bool walk_is_blurred(const struct walker *walker)
{
	const struct graph *graph = walker->graph;

	if (walker->count < BLUR_SAMPLE)
		return false;
	const struct candidate *near = &walker->pool[walker->count / 8];
	const struct candidate *far = &walker->pool[walker->count - 1];
	return far->estimate - near->estimate <=
	       codec_noise(&graph->codec, walker->probe, node_row(graph, far->node), far->estimate);
}
