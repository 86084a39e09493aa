/*
 * A walk is bound by memory, so it reads as little as it can and never waits idle. It goes on
 * coarse estimates, and is done again on fine ones only if those prove blurred. And it works a
 * step ahead: one node's neighbours are on their way while those of the last are scored.
 */
#include "index/hnsw/beam_search.h"

#include "index/hnsw/beam.h"

/* Shorter rows are so few cache lines that half of one saves nothing. */
#define LEAST_COARSE_DIMENSION 96
/* Coarse walks are given up when more than one in this many would be done again. */
#define COARSE_BLUR_SHARE 3
/* A place is where a descent enters this level. */
#define PLACE_LEVEL 1

struct batch {
	size_t count;
	uint32_t nodes[MAX_LINKS];
};

static void score(struct pool *pool, const struct batch *batch)
{
	double keys[MAX_LINKS];

	probe_estimate(pool->walk.probe, pool->grain, batch->nodes, batch->count, keys);
	pool_offer(pool, batch->nodes, batch->count, keys);
}

/* Takes the node's linked neighbours that were not yet seen, and sends for their rows. */
static void gather(struct pool *pool, uint32_t node, struct batch *batch)
{
	const struct graph *graph = pool->graph;
	const link_t *links = node_links(graph, node, pool->walk.level);
	size_t width = level_width(graph, pool->walk.level), count = 0;
	uint64_t *marks = pool->walker->marks;

	for (size_t i = 0; i < width; i++) {
		uint32_t next = link_read(&links[i]);

		if (!next)
			break;
		/* Without a branch, which would be mispredicted half the time. */
		batch->nodes[count] = next;
		count += marks_see(marks, next);
	}
	walker_note(pool->walker, batch->nodes, count);
	batch->count = pool->meets_dead ? nodes_keep_linked(graph, batch->nodes, count) : count;
	probe_fetch(pool->walk.probe, pool->grain, batch->nodes, batch->count);
}

static void seed(struct pool *pool, uint32_t node)
{
	const struct graph *graph = pool->graph;
	struct batch batch;

	batch.count = 1;
	batch.nodes[0] = node;
	if (node_is_linked(graph, node) && node_at(graph, node)->level >= pool->walk.level &&
	    walker_see(pool->walker, node))
		score(pool, &batch);
}

/* In each step one node is chosen, the one before is read, and the one before that is scored. */
static bool explore(struct pool *pool)
{
	struct batch batches[2], *arriving = &batches[0], *sent = &batches[1];
	uint32_t chosen = 0;

	arriving->count = 0;
	for (size_t steps = 0; steps < pool->walk.most_steps && !pool->overflowed; steps++) {
		/* While the walk still closes in, what it chose ahead would soon be left behind. */
		bool wait = (chosen || arriving->count) && (steps < 3 || pool->unexpanded == 0);
		uint32_t next = wait ? 0 : pool_take(pool);

		if (!next && !chosen && arriving->count == 0)
			return true;
		const link_t *links = node_links(pool->graph, next, next ? pool->walk.level : 0);
		__builtin_prefetch((const void *)links);
		__builtin_prefetch(
			(const void *)(links + level_width(pool->graph, pool->walk.level) - 1));
		sent->count = 0;
		if (chosen)
			gather(pool, chosen, sent);
		chosen = next;
		score(pool, arriving);

		struct batch *spare = arriving;
		arriving = sent;
		sent = spare;
	}
	return false;
}

enum grain walk_grain(const struct graph *graph)
{
	size_t blurred = (size_t)graph->blur_counts[BLUR_COARSE] + graph->blur_counts[BLUR_FINE];
	bool pays = !graph->codec.wide && graph->config.dimension >= LEAST_COARSE_DIMENSION;

	return pays && blurred * COARSE_BLUR_SHARE <= graph->linked_count ? GRAIN_COARSE
									  : GRAIN_FINE;
}

/*
 * Takes greedy steps from `node` on each level from `from` down to the one above `to`. The path has
 * the node that it ends at, and before it 16 bits of those that it reached on the two levels above.
 */
static uint64_t descend(struct walker *walker, const struct probe *probe, uint32_t node,
			unsigned from, unsigned to)
{
	struct pool pool = pool_begin(walker, &(struct walk){.probe = probe, .width = 1},
				      walk_grain(walker->graph));
	uint64_t above = 0;
	struct batch batch;

	/* The top may be dead, and so not in the pool, but its links still lead on. */
	seed(&pool, node);
	for (pool.walk.level = from; pool.walk.level > to;) {
		gather(&pool, node, &batch);
		score(&pool, &batch);
		if (pool.count && key_node(pool.keys[0]) != node)
			node = key_node(pool.keys[0]);
		else if (--pool.walk.level > to)
			above = above << 16 | (uint16_t)node;
	}
	return above << 32 | node;
}

static uint64_t descend_from_top(struct walker *walker, const struct probe *probe, unsigned to)
{
	uint32_t top = link_read(&walker->graph->top);

	return descend(walker, probe, top, node_at(walker->graph, top)->level, to);
}

uint32_t walk_descend(struct walker *walker, const struct probe *probe, unsigned level)
{
	return (uint32_t)descend_from_top(walker, probe, level);
}

uint64_t walk_locate(struct walker *walker, const struct probe *probe)
{
	return descend_from_top(walker, probe, PLACE_LEVEL);
}

uint32_t walk_land(struct walker *walker, const struct probe *probe, uint64_t place)
{
	const struct graph *graph = walker->graph;
	uint32_t node = (uint32_t)place;

	if (node >= graph->node_end || !node_is_linked(graph, node) ||
	    node_at(graph, node)->level < PLACE_LEVEL)
		return walk_descend(walker, probe, 0);
	return (uint32_t)descend(walker, probe, node, PLACE_LEVEL, 0);
}

static void collect(const struct pool *pool)
{
	struct walker *walker = pool->walker;
	double estimates[MAX_LINKS];
	struct batch batch;

	walker->found_count = 0;
	for (size_t at = 0, end = pool_count_wanted(pool); at < end;) {
		for (batch.count = 0; at < end && batch.count < MAX_LINKS; at++)
			if (!(key_bits(pool->keys[at]) & KEY_REJECTED))
				batch.nodes[batch.count++] = key_node(pool->keys[at]);
		probe_score(pool->walk.probe, GRAIN_FINE, batch.nodes, batch.count, estimates);
		for (size_t i = 0; i < batch.count; i++)
			candidates_insert(walker->found, walker->found_count++,
					  (struct candidate){estimates[i], batch.nodes[i]});
	}
}

static bool walk_on(struct walker *walker, const struct walk *walk, enum grain grain)
{
	struct pool pool = pool_begin(walker, walk, grain);

	for (size_t i = 0; i < COUNT_OF(walk->seeds); i++)
		seed(&pool, walk->seeds[i]);
	if (walk->level == 0)
		seed(&pool, link_read(&walker->graph->root));
	if (!explore(&pool))
		return false;
	collect(&pool);
	return true;
}

bool walk_level(struct walker *walker, const struct walk *walk)
{
	enum grain grain = walk->width < BLUR_SAMPLE ? GRAIN_FINE : walk_grain(walker->graph);

	if (!walk_on(walker, walk, grain))
		return false;
	if (grain == GRAIN_FINE || walk_blur(walker, walk->probe) == BLUR_NONE)
		return true;

	struct walk again = *walk;
	again.seeds[1] = walker->found[0].node;
	return walk_on(walker, &again, GRAIN_FINE);
}

/* The candidate that stands for the near end. The very nearest may be the query's own copy. */
static const struct candidate *near_end(const struct walker *walker)
{
	return &walker->found[walker->found_count / 8];
}

enum blur walk_blur(const struct walker *walker, const struct probe *probe)
{
	if (walker->found_count < BLUR_SAMPLE)
		return BLUR_NONE;

	const struct candidate *far = &walker->found[walker->found_count - 1];
	double spread = far->estimate - near_end(walker)->estimate;

	if (spread <= probe_noise(probe, GRAIN_FINE, far->node, far->estimate))
		return BLUR_FINE;
	return spread <= probe_noise(probe, GRAIN_COARSE, far->node, far->estimate) ? BLUR_COARSE
										    : BLUR_NONE;
}
