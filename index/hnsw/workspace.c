/* Allocating workspaces, and the graph's list of idle ones, which is under state_lock. */
#include "index/hnsw/workspace.h"

#include "index/codes/kernels.h"

#include <stdlib.h>
#include <sys/param.h>

/*
 * Enlarges the workspace for the graph's present size and a beam of `capacity`. False if memory ran
 * out.
 */
static bool resize_workspace(struct workspace *workspace, size_t capacity)
{
	struct graph *graph = workspace->graph;
	size_t nodes = (size_t)graph->node_capacity + 1;
	size_t words = nodes / 64 + 1;
	size_t word_size = sizeof(*workspace->visited) + 1; /* and a byte of the visit log */

	if (workspace->visited_words < words) {
		uint64_t *visited = calloc(words, word_size);
		if (!visited)
			return false;
		free(workspace->visited);
		workspace->visited = visited;
		workspace->visited_words = words;
		workspace->visit_log = (uint32_t *)(visited + words);
		workspace->visit_count = 0;
	}
	/* No node enters the beam twice, so the graph's size is a limit too. */
	size_t needed = capacity < nodes ? capacity : nodes;
	if (workspace->allocated < needed) {
		size_t keys = roundup(needed, KEY_BLOCK) + KEY_BLOCK + 2 * (size_t)KEY_PADDING;

		free(workspace->key_memory);
		free(workspace->found);
		workspace->key_memory =
			aligned_alloc(KEY_BLOCK * sizeof(double), keys * sizeof(double));
		workspace->found = reallocarray(NULL, needed, sizeof(*workspace->found));
		workspace->allocated = 0;
		if (!workspace->key_memory || !workspace->found)
			return false;
		workspace->allocated = needed;
	}
	workspace->capacity = capacity;

	size_t memory = sizeof(*workspace) + workspace->visited_words * word_size +
			workspace->allocated * (sizeof(double) + sizeof(*workspace->found));
	if (memory != workspace->memory)
		graph->workspace_memory += memory - workspace->memory;
	workspace->memory = memory;
	return true;
}

struct workspace *workspace_acquire(struct graph *graph, size_t capacity)
{
	lock_acquire(&graph->state_lock);
	struct workspace *workspace = graph->idle_workspaces;
	if (workspace)
		graph->idle_workspaces = workspace->next;
	lock_release(&graph->state_lock);

	if (!workspace)
		workspace = calloc(1, sizeof(*workspace));
	if (!workspace)
		return NULL;
	workspace->graph = graph;
	if (!resize_workspace(workspace, capacity))
		workspace_release(&workspace);
	return workspace;
}

void workspace_release(struct workspace **workspace)
{
	if (!*workspace)
		return;
	struct graph *graph = (*workspace)->graph;

	lock_acquire(&graph->state_lock);
	(*workspace)->next = graph->idle_workspaces;
	graph->idle_workspaces = *workspace;
	lock_release(&graph->state_lock);
	*workspace = NULL;
}

void workspaces_destroy(struct graph *graph)
{
	while (graph->idle_workspaces) {
		struct workspace *workspace = graph->idle_workspaces;

		graph->idle_workspaces = workspace->next;
		free(workspace->visited);
		free(workspace->key_memory);
		free(workspace->found);
		free(workspace);
	}
}

void workspace_clear_visited(struct workspace *workspace)
{
	if (workspace->visit_count > workspace_visit_log_capacity(workspace))
		memset(workspace->visited, 0,
		       workspace->visited_words * sizeof(*workspace->visited));
	else
		for (size_t i = 0; i < workspace->visit_count; i++)
			workspace->visited[workspace->visit_log[i] / 64] = 0;
	workspace->visit_count = 0;
}

/* Counting the lesser estimates takes no branch, and is quicker than an insertion sort. */
void scored_nodes_sort(const uint32_t *nodes, const double *estimates, size_t count,
		       struct scored_node *ranked)
{
	for (size_t i = 0; i < count; i++)
		ranked[i].node = 0;
	for (size_t i = 0; i < count; i++) {
		size_t rank = kernels->count_below(estimates, count, estimates[i]);

		while (ranked[rank].node)
			rank++;
		ranked[rank] = (struct scored_node){estimates[i], nodes[i]};
	}
}
