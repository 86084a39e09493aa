/*
 * Linking many waiting nodes in one round, without a search of the graph for each.
 *
 * The nodes that reach an upper level are inserted as usual, which gives the graph its long links.
 * All nodes are then divided into cells (cells.h), and each of the rest finds its candidates in the
 * nearest cells (probe.h). How many cells that takes is measured on a sample. Where cells say too
 * little about the data, the nodes are inserted as usual after all.
 *
 * A node's candidates include those of the round that still wait, so it may link to them and they
 * to it. For that reason a round's node that is cancelled becomes a tombstone. No sweep runs during
 * a round, so none of the slots in its cells is reused.
 */
#include "index/hnsw/jobs.h"
#include "index/hnsw/neighbors.h"
#include "index/hnsw/probe.h"

#include <stdlib.h>
#include <sys/param.h>

/* A round divides all the nodes, which pays only if enough of them are new. */
#define MIN_ROUND_NODES 4096
#define MAX_LINKED_PER_WAITING 8
/* A shorter code is quick to search for, and the groups of a longer one would take much memory. */
#define MIN_DIMENSION 96
#define MAX_DIMENSION 8192
#define POSITIONS_PER_TASK 64
#define SAMPLE_VISITORS 96
#define LINKS_PER_STEP 8
/* The probes may miss this share of a node's nearest, divided by ef_construction. */
#define MISSED_PER_WIDTH 10.0
/* A cluster is tight if cells some way off are this many times as far as its own nodes. */
#define TIGHT_CLUSTER_RATIO 3.0
#define FOLLOWED_CANDIDATES 12
_Static_assert(FOLLOWED_CANDIDATES <= MIN_AMBIGUITY_SAMPLE, "a node with fewer is searched for");

enum stage {
	STAGE_UPPER_LEVELS,
	STAGE_CELLS,
	STAGE_SAMPLE,
	STAGE_LINK,
};

/* One thread's share of a round. It keeps a group between steps, for any thread to go on with. */
struct share {
	struct share *next;
	struct probe_group *group;
	bool has_group;
	uint32_t positions[GROUP_VISITORS];
	size_t count, linked;
};

struct bulk_round {
	struct graph *graph;
	size_t first, end; /* its positions in the insert queue */
	struct cells cells;
	size_t probes; /* 0 if the nodes are inserted as usual */
	size_t memory;

	/* Under state_lock. */
	enum stage stage;
	size_t next_task, task_count; /* in STAGE_LINK, positions among the cells' nodes */
	size_t unfinished;	      /* tasks and groups that are taken */
	struct share *idle_shares;
};

static size_t candidate_count(const struct graph *graph)
{
	return MIN(MAX(insert_beam_width(graph) / 2, graph_max_links(graph, 0)), MAX_LINKS);
}

/* The share of a node's nearest that it should find, which grows with ef_construction. */
static double wanted_share(const struct graph *graph)
{
	return MAX(0.5, 1 - MISSED_PER_WIDTH / (double)insert_beam_width(graph));
}

bool bulk_suits(const struct graph *graph)
{
	return graph->config.space != SPACE_IP && graph->config.dimension >= MIN_DIMENSION &&
	       graph->config.dimension <= MAX_DIMENSION &&
	       (graph->quantizer.kind == CODE_ROTATED ||
		beam_search_precision(graph) == PRECISION_COARSE);
}

bool bulk_is_due(const struct graph *graph, bool more_is_coming)
{
	assert(lock_is_held(&graph->state_lock));
	size_t waiting = graph->waiting.end - graph->waiting.taken;

	return waiting >= MIN_ROUND_NODES && bulk_suits(graph) &&
	       waiting * (more_is_coming ? 1 : MAX_LINKED_PER_WAITING) >= graph->linked_count;
}

static void bulk_round_destroy(struct bulk_round *round)
{
	if (!round)
		return;
	while (round->idle_shares) {
		struct share *share = round->idle_shares;

		round->idle_shares = share->next;
		probe_group_destroy(share->group);
		free(share);
	}
	round->graph->workspace_memory -= round->memory;
	cells_finish(&round->cells);
	free(round);
}

void bulk_abandon(struct graph *graph)
{
	bulk_round_destroy(graph->round);
	graph->round = NULL;
}

/* Takes all that waits into a new round. If memory is short, they are inserted as usual. */
static void begin_round(struct graph *graph)
{
	assert(lock_is_held(&graph->state_lock));
	struct insert_queue *queue = &graph->waiting;
	struct bulk_round *round = calloc(1, sizeof(*round));

	if (!round)
		return;
	round->graph = graph;
	if (!cells_init(&round->cells, graph, graph->node_end)) {
		bulk_round_destroy(round);
		return;
	}
	round->memory = cells_memory(&round->cells);
	graph->workspace_memory += round->memory;
	round->first = queue->taken;
	round->end = queue->taken = queue->end;
	round->task_count = howmany(round->end - round->first, POSITIONS_PER_TASK);
	graph->round = round;
}

static void insert_upper_nodes(struct workspace *workspace, const struct bulk_round *round,
			       size_t task)
{
	struct graph *graph = workspace->graph;
	size_t first = round->first + task * POSITIONS_PER_TASK;

	for (size_t position = first; position < MIN(round->end, first + POSITIONS_PER_TASK);
	     position++) {
		uint32_t node = link_read(insert_queue_at(&graph->waiting, position));

		graph_node(graph, node)->round_position = (uint32_t)(position - round->first);
		if (graph_node(graph, node)->level > 0)
			insert_node(workspace, node, position, INSERT_BY_SEARCH);
	}
}

static void collect_nodes(struct bulk_round *round, uint32_t node_end)
{
	const struct graph *graph = round->graph;
	struct cells *cells = &round->cells;

	for (uint32_t node = 1; node < node_end; node++)
		if (graph_node_is_linked(graph, node))
			cells->nodes[cells->count++] = node;
	/* The queue may have dropped the round's first positions, if they are finished. */
	for (size_t position = MAX(round->first, graph->waiting.start); position < round->end;
	     position++) {
		uint32_t node = link_read(insert_queue_at(&graph->waiting, position));

		if (node)
			cells->nodes[cells->count++] = node;
	}
}

/* Among the cells' nodes, these are the round's own that it has not yet come to. */
static bool is_unlinked(const struct bulk_round *round, size_t position)
{
	enum graph_node_state state = graph_node_state(round->graph, round->cells.nodes[position]);

	return state == NODE_WAITING || state == NODE_CANCELLED;
}

static void take_sample(const struct bulk_round *round, struct share *share)
{
	size_t stride = howmany(round->end - round->first, SAMPLE_VISITORS), seen = 0;

	for (size_t position = 0; position < round->cells.count; position++)
		if (is_unlinked(round, position) && seen++ % stride == 0)
			share->positions[share->count++] = (uint32_t)position;
}

/*
 * Improves the workspace's `found` with the nodes that its nearest link to, which may lie in cells
 * that were not probed.
 */
static void follow_links(struct workspace *workspace, uint32_t node)
{
	const struct graph *graph = workspace->graph;
	struct scored_node *found = workspace->found;
	size_t last = workspace->found_count - 1, count = 0;
	struct neighbor_list unseen;
	double estimates[COUNT_OF(unseen.nodes)];
	struct estimator estimator;

	workspace_clear_visited(workspace);
	workspace_visit(workspace, node);
	for (size_t i = 0; i <= last; i++)
		workspace_visit(workspace, found[i].node);
	for (size_t i = 0; i < FOLLOWED_CANDIDATES; i++)
		graph_prefetch_links(graph, found[i].node, 0);
	for (size_t i = 0; i <= FOLLOWED_CANDIDATES && count <= MAX_LINKS; i++)
		count += graph_list_unvisited(graph, i ? found[i - 1].node : node, 0,
					      workspace->visited, unseen.nodes + count);
	unseen.count = count;
	workspace_log_visits(workspace, unseen.nodes, unseen.count);
	neighbors_drop_tombstones(graph, &unseen);
	graph_node_estimator(graph, node, &estimator);
	estimator_prefetch_and_estimate(&estimator, beam_search_precision(graph), unseen.nodes,
					unseen.count, estimates);
	for (size_t i = 0; i < unseen.count; i++)
		if (estimates[i] < found[last].estimate)
			scored_nodes_insert(found, last,
					    (struct scored_node){estimates[i], unseen.nodes[i]});
}

/*
 * All the nearest of such a node lie in its own cluster, so they would give it no link out. A
 * search of the nodes that are linked so far does.
 */
static bool is_in_tight_cluster(const struct workspace *workspace, double reach)
{
	unsigned bits = workspace->graph->quantizer.bits;
	/* The rounding of the smallest codes adds to the estimates of near nodes. */
	double ratio = TIGHT_CLUSTER_RATIO * (bits == 1 ? 0.5 : bits == 2 ? 0.75 : 1);

	return workspace->found[MIN_AMBIGUITY_SAMPLE - 1].estimate * ratio < reach;
}

static void link_visitor(struct workspace *workspace, const struct bulk_round *round,
			 const struct share *share, size_t visitor)
{
	struct graph *graph = workspace->graph;
	const struct partition *cells = &round->cells.levels[LEVEL_CELLS];
	uint32_t node = round->cells.nodes[share->positions[visitor]],
		 home = partition_find(cells, share->positions[visitor]);
	size_t position = round->first + graph_node(graph, node)->round_position;
	struct neighbor_list candidates;

	candidates.count = 0;
	if (round->probes &&
	    cells->starts[home + 1] - cells->starts[home] <= MAX_PROBED_CELL_NODES) {
		candidates.count = probe_group_candidates(share->group, visitor, candidates.nodes);
		neighbors_drop_tombstones(graph, &candidates);
	}
	if (candidates.count >= MIN_AMBIGUITY_SAMPLE)
		neighbors_rank(graph, node, &candidates, workspace->found);
	workspace->found_count = candidates.count;
	if (candidates.count < MIN_AMBIGUITY_SAMPLE ||
	    is_in_tight_cluster(workspace, probe_group_reach(share->group, visitor))) {
		insert_node(workspace, node, position, INSERT_IN_ROUND_BY_SEARCH);
		return;
	}
	follow_links(workspace, node);
	insert_node(workspace, node, position, INSERT_IN_ROUND_WITH_FOUND);
}

/* Does a step of the share's group, and returns whether that was its last. */
static bool work_on_group(struct workspace *workspace, struct bulk_round *round,
			  struct share *share, enum stage stage, bool is_new)
{
	size_t probes = stage == STAGE_SAMPLE ? SIZE_MAX : round->probes;

	if (is_new && stage == STAGE_SAMPLE)
		take_sample(round, share);
	if (is_new && probes)
		probe_group_start(share->group, share->positions, share->count, probes);
	if (probes && probe_group_step(share->group))
		return false;
	if (stage == STAGE_SAMPLE) {
		round->probes = probe_group_probes_needed(share->group, wanted_share(round->graph));
		return true;
	}
	for (size_t end = MIN(share->count, share->linked + LINKS_PER_STEP); share->linked < end;)
		link_visitor(workspace, round, share, share->linked++);
	return share->linked == share->count;
}

/* An idle share, and if any has a group, one of those. NULL if memory ran out. */
static struct share *take_share(struct bulk_round *round)
{
	struct share **link = &round->idle_shares;

	while (*link && !(*link)->has_group && (*link)->next)
		link = &(*link)->next;

	struct share *share = *link;
	if (share) {
		*link = share->next;
		return share;
	}
	share = calloc(1, sizeof(*share));
	if (share)
		share->group = probe_group_create(&round->cells, candidate_count(round->graph));
	if (share && share->group)
		return share;
	free(share);
	return NULL;
}

/* Takes the next task, and from STAGE_SAMPLE on gives the share a group. */
static size_t take_task(struct bulk_round *round, struct share *share)
{
	size_t task = round->next_task;

	round->unfinished++;
	share->has_group = round->stage >= STAGE_SAMPLE;
	share->count = share->linked = 0;
	if (round->stage != STAGE_LINK)
		return round->next_task++;
	for (; round->next_task < round->task_count && share->count < GROUP_VISITORS;
	     round->next_task++)
		if (is_unlinked(round, round->next_task))
			share->positions[share->count++] = (uint32_t)round->next_task;
	return task;
}

/* For the thread that finished the last task of a stage, while the others find none to take. */
static void go_on(struct bulk_round *round, enum stage stage)
{
	struct graph *graph = round->graph;
	size_t tasks = 0;

	if (stage == STAGE_UPPER_LEVELS)
		collect_nodes(round, (uint32_t)round->cells.capacity);
	if (stage <= STAGE_CELLS && round->cells.count) {
		tasks = cells_next_phase(&round->cells);
		stage = STAGE_CELLS;
	}
	/* Linking the upper levels may have shown that the codes are too coarse for cells. */
	if (tasks == 0 && stage == STAGE_CELLS && bulk_suits(graph)) {
		stage = STAGE_SAMPLE;
		tasks = 1;
	} else if (tasks == 0 && stage != STAGE_LINK) {
		stage = STAGE_LINK;
		tasks = round->cells.count;
	}
	lock_acquire(&graph->state_lock);
	round->stage = stage;
	round->next_task = 0;
	round->task_count = tasks;
	if (tasks == 0)
		graph->round = NULL;
	lock_release(&graph->state_lock);
	if (tasks == 0)
		bulk_round_destroy(round);
}

static bool has_task(const struct bulk_round *round)
{
	for (const struct share *share = round->idle_shares; share; share = share->next)
		if (share->has_group)
			return true;
	return round->next_task < round->task_count;
}

int bulk_next(struct workspace *workspace, bool more_is_coming, struct error *err)
{
	assert(lock_is_held(workspace->graph->resize_lock));
	struct graph *graph = workspace->graph;

	lock_acquire(&graph->state_lock);
	if (!graph->round && graph->sweeping.count == 0 && bulk_is_due(graph, more_is_coming))
		begin_round(graph);
	struct bulk_round *round = graph->round;
	bool has_work = round && has_task(round);
	struct share *share = has_work ? take_share(round) : NULL;
	bool is_new = share && !share->has_group;
	size_t task = is_new ? take_task(round, share) : 0;
	enum stage stage = round ? round->stage : STAGE_LINK;
	lock_release(&graph->state_lock);
	if (!share)
		return has_work ? error_nomem(err) : 0;

	if (stage == STAGE_UPPER_LEVELS)
		insert_upper_nodes(workspace, round, task);
	else if (stage == STAGE_CELLS)
		cells_do_task(&round->cells, task, probe_group_scratch(share->group));
	else
		share->has_group = !work_on_group(workspace, round, share, stage, is_new);

	lock_acquire(&graph->state_lock);
	round->unfinished -= !share->has_group;
	share->next = round->idle_shares;
	round->idle_shares = share;
	bool was_last = round->unfinished == 0 && round->next_task == round->task_count;
	lock_release(&graph->state_lock);
	if (was_last)
		go_on(round, stage);
	return 1;
}
