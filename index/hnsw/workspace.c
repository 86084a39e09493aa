#include "index/hnsw/workspace.h"

#include "index/codes/kernels.h"

#include <stdlib.h>

static bool fit_walker(struct walker *walker, size_t capacity)
{
	struct graph *graph = walker->graph;
	size_t nodes = (size_t)graph->node_capacity + 1;
	size_t words = nodes / 64 + 1;
	size_t word_size = sizeof(*walker->marks) + 1; /* with its share of the trail */

	if (walker->mark_words < words) {
		uint64_t *marks = calloc(words, word_size);
		if (!marks)
			return false;
		free(walker->marks);
		walker->marks = marks;
		walker->mark_words = words;
		walker->trail = (uint32_t *)(marks + words);
		walker->trail_count = 0;
	}
	/* No node enters the pool twice. */
	size_t needed = capacity < nodes ? capacity : nodes;
	if (walker->allocated < needed) {
		size_t keys = (needed / KEY_BLOCK + 3) * KEY_BLOCK;

		free(walker->key_memory);
		free(walker->found);
		walker->key_memory =
			aligned_alloc(KEY_BLOCK * sizeof(double), keys * sizeof(double));
		walker->found = reallocarray(NULL, needed, sizeof(*walker->found));
		walker->allocated = 0;
		if (!walker->key_memory || !walker->found)
			return false;
		walker->allocated = needed;
	}
	walker->capacity = capacity;

	size_t memory = sizeof(*walker) + walker->mark_words * word_size +
			walker->allocated * (sizeof(double) + sizeof(*walker->found));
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
		free(walker->key_memory);
		free(walker->found);
		free(walker);
	}
}

void walker_forget(struct walker *walker)
{
	if (walker->trail_count > trail_room(walker))
		memset(walker->marks, 0, walker->mark_words * sizeof(*walker->marks));
	else
		for (size_t i = 0; i < walker->trail_count; i++)
			walker->marks[walker->trail[i] / 64] = 0;
	walker->trail_count = 0;
}
