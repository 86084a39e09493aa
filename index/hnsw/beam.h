/*
 * A walk's candidates, in one sorted array of keys. A key is an estimate whose last bits give way
 * to the node and two flags. Equal estimates thus go by node, an order that saving keeps.
 *
 * A query's pool is elastic. Where the nearest stand out, it stays narrow. Where many are nearly as
 * near, as among random vectors or in a tight cluster, links say little about where better ones
 * are, so it keeps all those within a margin.
 */
#pragma once

#include "index/codes/kernels.h"
#include "index/hnsw/beam_search.h"

#include <math.h>

#define KEY_EXPANDED 1U
#define KEY_REJECTED 2U
#define KEY_NODE_SHIFT 2
#define KEY_PAYLOAD ((uint64_t)MAX_SLOTS << KEY_NODE_SHIFT | KEY_REJECTED | KEY_EXPANDED)

/* Up to this many keys, rewriting them all is quicker than finding the place. */
#define SHORT_POOL 160
/* The margin is measured from the last of this many. The very nearest may be the query's copies. */
#define LEADERS 10

struct pool {
	struct walker *walker;
	const struct graph *graph;
	struct walk walk;
	enum grain grain;
	double *keys;
	size_t count;
	size_t accepted;
	size_t unexpanded; /* none comes before this place */
	double limit;	   /* what a key must be below to enter */
	double origin;	   /* taken from each estimate, so that a key's bits go to what differs */
	bool overflowed;
	bool meets_dead;
	double leaders[LEADERS]; /* the least accepted keys */
	double reach;		 /* keys up to this are within the margin */
};

static inline uint64_t key_bits(double key)
{
	uint64_t bits;

	memcpy(&bits, &key, sizeof(bits));
	return bits;
}

static inline double key_of(uint64_t bits)
{
	double key;

	memcpy(&key, &bits, sizeof(key));
	return key;
}

static inline uint32_t key_node(double key)
{
	return (uint32_t)((key_bits(key) & KEY_PAYLOAD) >> KEY_NODE_SHIFT);
}

static inline void clear_block(double *keys)
{
	for (size_t i = 0; i < KEY_BLOCK; i++)
		keys[i] = INFINITY;
}

static inline struct pool pool_begin(struct walker *walker, const struct walk *walk,
				     enum grain grain)
{
	struct pool pool = {walker,
			    walker->graph,
			    *walk,
			    grain,
			    walker->key_memory + KEY_BLOCK,
			    .limit = INFINITY,
			    .meets_dead = walker->graph->dead_count > 0,
			    .reach = -INFINITY};

	walker_forget(walker);
	for (size_t i = 0; i < LEADERS; i++)
		pool.leaders[i] = walk->margin > 0 ? INFINITY : -INFINITY;
	pool.keys[-1] = -INFINITY;
	clear_block(pool.keys);
	return pool;
}

static inline bool filter_rejects(const struct pool *pool, uint32_t node)
{
	const struct graph *graph = pool->graph;

	for (uint32_t at = node_at(graph, node)->first_entry; at;
	     at = entry_at(graph, at)->next_twin)
		if (query_allows(pool->walk.filter, entry_at(graph, at)->owner))
			return false;
	return true;
}

/* How many of the first `span` keys are below this one. */
static inline size_t place_of(const double *keys, size_t span, double key)
{
	size_t place = 0;

	for (; span > 1; span -= span / 2)
		place += keys[place + span / 2 - 1] < key ? span / 2 : 0;
	return place + (keys[place] < key);
}

static inline void lead(struct pool *pool, double key)
{
	double *leaders = pool->leaders;

	for (size_t i = LEADERS - 1; i > 0; i--) {
		double later = leaders[i - 1] > key ? leaders[i - 1] : key;

		leaders[i] = leaders[i] < later ? leaders[i] : later;
	}
	leaders[0] = leaders[0] < key ? leaders[0] : key;

	double last = leaders[LEADERS - 1];
	if (last == INFINITY)
		return;
	double least = probe_least_estimate(pool->walk.probe, key_node(last));
	pool->reach = last + pool->walk.margin * (last + pool->origin - least);
}

static inline void admit(struct pool *pool, double key)
{
	double *keys = pool->keys;
	bool rejected = pool->walk.filter && filter_rejects(pool, key_node(key));

	key = key_of(key_bits(key) | (rejected ? KEY_REJECTED : 0));
	if (pool->count <= SHORT_POOL) {
		kernels->insert_key(keys, pool->count, key);
	} else {
		size_t place = place_of(keys, pool->count, key);

		memmove(keys + place + 1, keys + place, (pool->count - place) * sizeof(*keys));
		keys[place] = key;
	}
	keys[pool->count++ + KEY_BLOCK] = INFINITY;
	pool->accepted += !rejected;
	if (!rejected && key < pool->leaders[LEADERS - 1])
		lead(pool, key);
}

/* Keeps `width` accepted keys, and more up to `widest` while they are within the margin. */
static inline void trim(struct pool *pool)
{
	const struct walk *walk = &pool->walk;
	const double *keys = pool->keys;
	size_t count = pool->count, accepted = pool->accepted;

	if (accepted < walk->width)
		return;
	if (!walk->filter && keys[walk->width - 1] >= pool->reach)
		count = accepted = walk->width;
	for (;; count--) {
		bool rejected = key_bits(keys[count - 1]) & KEY_REJECTED;
		size_t room = keys[count - 1] < pool->reach ? walk->widest : walk->width;

		if (accepted + rejected <= room)
			break;
		accepted -= !rejected;
	}
	pool->count = count;
	pool->accepted = accepted;
	pool->limit = keys[count - 1];
	if (accepted < walk->widest && pool->limit < pool->reach)
		pool->limit = pool->reach;
	clear_block(pool->keys + count);
}

/* Admits those of the nodes that are near enough. `keys` has their estimates, and is used up. */
static inline void pool_offer(struct pool *pool, const uint32_t *nodes, size_t offered,
			      double *keys)
{
	double least = INFINITY;
	size_t count = 0;

	if (pool->count == 0 && offered && pool->graph->config.space == SPACE_IP)
		pool->origin = keys[0];
	for (size_t i = 0; i < offered; i++) {
		uint64_t node = nodes[i];
		double key = key_of((key_bits(keys[i] - pool->origin) & ~KEY_PAYLOAD) |
				    node << KEY_NODE_SHIFT);

		keys[count] = key;
		count += key < pool->limit;
		least = key < least ? key : least;
	}
	if (count == 0)
		return;
	if (pool->count + count > pool->walker->capacity) {
		pool->overflowed = true;
		return;
	}
	for (size_t i = 0; i < count; i++)
		admit(pool, keys[i]);
	trim(pool);
	size_t place = place_of(pool->keys, pool->count, least);
	pool->unexpanded = place < pool->unexpanded ? place : pool->unexpanded;
}

/* Marks the nearest node that was not yet expanded, and returns it, or 0. */
static inline uint32_t pool_take(struct pool *pool)
{
	for (; pool->unexpanded < pool->count; pool->unexpanded++) {
		double *key = &pool->keys[pool->unexpanded];

		if (!(key_bits(*key) & KEY_EXPANDED)) {
			*key = key_of(key_bits(*key) | KEY_EXPANDED);
			return key_node(*key);
		}
	}
	return 0;
}

/* The keys that are worth a fine estimate: `width` accepted ones, and any that may be as near. */
static inline size_t pool_count_wanted(const struct pool *pool)
{
	size_t count = 0, accepted = 0;

	if (pool->accepted <= pool->walk.width)
		return pool->count;
	while (accepted < pool->walk.width)
		accepted += !(key_bits(pool->keys[count++]) & KEY_REJECTED);

	double last = pool->keys[count - 1];
	double bound = last + probe_noise(pool->walk.probe, pool->grain, key_node(last),
					  last + pool->origin);
	while (count < pool->count && pool->keys[count - 1] <= bound)
		count++;
	return count;
}
