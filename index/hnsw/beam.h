/*
 * The beam: the candidates of a beam search, in one sorted array of keys. It is inline because it
 * is the innermost loop; only beam_search.c and refine.c use it.
 *
 * A key is a double: the estimate, with its lowest bits replaced by the node's number and two
 * flags. Equal estimates are thus ordered by node, an order that saving keeps.
 *
 * A query's beam has a variable width. Where the nearest candidates stand out, it stays at `width`.
 * Where many are nearly as near, as among random vectors or in a tight cluster, the links say
 * little about where better ones are, so it keeps all those within a margin.
 *
 * Invariant: KEY_PADDING keys of -infinity come before the first, and of +infinity after the last.
 */
#pragma once

#include "index/codes/kernels.h"
#include "index/hnsw/beam_search.h"

#include <float.h>
#include <math.h>
#include <sys/param.h>

#define KEY_EXPANDED 1U /* its neighbors have been, or are being, visited */
#define KEY_REJECTED 2U /* by the filter */
#define KEY_NODE_SHIFT 2
#define KEY_PAYLOAD ((uint64_t)MAX_SLOTS << KEY_NODE_SHIFT | KEY_REJECTED | KEY_EXPANDED)

/* A key keeps at least this much of its estimate's precision. */
#define KEY_EPSILON 0x1p-18
/*
 * The margin is measured from the candidate of this rank, since the very nearest may be copies of
 * the query.
 */
#define MARGIN_RANK 10

struct beam {
	struct workspace *workspace;
	const struct graph *graph;
	struct beam_params params;
	enum precision precision;
	double *keys;
	size_t count;
	size_t accepted;   /* the keys that the filter does not reject */
	size_t unexpanded; /* every key before this position is expanded */
	double limit;	   /* what a key must be below to enter */
	/*
	 * Subtracted from each estimate, so that a large common part uses up none of a key's bits.
	 */
	double origin;
	bool overflowed;
	bool may_meet_tombstones;
	double margin_key;   /* the accepted key that the margin is measured from */
	double margin_limit; /* keys up to this are within the margin */
};

static inline uint64_t beam_key_bits(double key)
{
	uint64_t bits;

	memcpy(&bits, &key, sizeof(bits));
	return bits;
}

static inline double beam_key_from_bits(uint64_t bits)
{
	double key;

	memcpy(&key, &bits, sizeof(key));
	return key;
}

static inline uint32_t beam_key_node(double key)
{
	return (uint32_t)((beam_key_bits(key) & KEY_PAYLOAD) >> KEY_NODE_SHIFT);
}

/* Writes the padding that follows the last key. */
static inline void beam_pad_keys(double *keys)
{
	for (size_t i = 0; i < KEY_PADDING; i++)
		keys[i] = INFINITY;
}

/* An empty beam, with no node visited. */
static inline struct beam beam_begin(struct workspace *workspace, const struct beam_params *params,
				     enum precision precision)
{
	struct beam beam = {workspace,
			    workspace->graph,
			    *params,
			    precision,
			    workspace->key_memory + KEY_PADDING,
			    .limit = INFINITY,
			    .may_meet_tombstones = workspace->graph->tombstone_count > 0 ||
						   workspace->graph->round,
			    .margin_key = params->margin > 0 ? INFINITY : -INFINITY,
			    .margin_limit = -INFINITY};

	workspace_clear_visited(workspace);
	for (size_t i = 0; i < KEY_PADDING; i++)
		workspace->key_memory[i] = -INFINITY;
	beam_pad_keys(beam.keys);
	return beam;
}

/* Whether the filter rejects every owner of the node. */
static inline bool beam_filter_rejects(const struct beam *beam, uint32_t node)
{
	const struct graph *graph = beam->graph;

	for (uint32_t at = graph_node(graph, node)->first_ref; at;
	     at = graph_ref_ties(graph, at).next_duplicate)
		if (hnsw_query_allows(beam->params.filter, graph_ref(graph, at)->owner))
			return false;
	return true;
}

/* The position after that many accepted keys, which the beam must have. */
static inline size_t beam_end_of_accepted(const struct beam *beam, size_t wanted)
{
	size_t end = 0;

	if (beam->accepted == beam->count)
		return wanted;
	while (wanted)
		wanted -= !(beam_key_bits(beam->keys[end++]) & KEY_REJECTED);
	return end;
}

static inline double beam_likely_error(const struct beam *beam, double key)
{
	return estimator_likely_error(beam->params.estimator, beam->precision, beam_key_node(key),
				      key + beam->origin);
}

/* The last of that many accepted keys, which the beam must have. */
static inline double beam_accepted_key(const struct beam *beam, size_t count)
{
	return beam->keys[beam_end_of_accepted(beam, count) - 1];
}

static inline void beam_update_margin(struct beam *beam)
{
	double last = beam_accepted_key(beam, MARGIN_RANK);

	/* Without its flags, which depend on when it is read. */
	last = beam->margin_key = beam_key_from_bits(beam_key_bits(last) & ~(uint64_t)KEY_EXPANDED);
	double least = estimator_best_possible(beam->params.estimator, beam_key_node(last));
	beam->margin_limit = last + beam->params.margin * (last + beam->origin - least);
	if (beam->params.error_margin > 0)
		beam->margin_limit += beam->params.error_margin * beam_likely_error(beam, last);
}

static inline void beam_order_pair(double *first, double *second)
{
	double a = *first, b = *second;

	*first = a < b ? a : b;
	*second = b < a ? a : b;
}

/* Inserts keys, which are followed by KEY_BLOCK of +infinity. The caller has checked for room. */
static inline void beam_insert(struct beam *beam, const double *keys, size_t count)
{
	_Static_assert(KEY_BLOCK == 4, "a block is sorted by a network of this size");

	for (size_t at = 0; at < count; at += KEY_BLOCK) {
		double block[] = {keys[at], keys[at + 1], keys[at + 2], keys[at + 3]};

		beam_order_pair(&block[0], &block[1]);
		beam_order_pair(&block[2], &block[3]);
		beam_order_pair(&block[0], &block[2]);
		beam_order_pair(&block[1], &block[3]);
		beam_order_pair(&block[1], &block[2]);

		size_t position = kernels->merge_keys(beam->keys, beam->count, block);
		beam->unexpanded = MIN(beam->unexpanded, position);
		beam->count += MIN(count - at, KEY_BLOCK);
	}
}

/*
 * Drops the farthest keys. It keeps `width` accepted ones, and up to `max_width` while they are
 * within the margin.
 */
static inline void beam_trim(struct beam *beam)
{
	const struct beam_params *params = &beam->params;
	const double *keys = beam->keys;
	size_t count = beam->count, accepted = beam->accepted;

	if (accepted < params->width)
		return;
	if (!params->filter && keys[params->width - 1] >= beam->margin_limit)
		count = accepted = params->width;
	for (;; count--) {
		bool rejected = beam_key_bits(keys[count - 1]) & KEY_REJECTED;
		size_t room =
			keys[count - 1] < beam->margin_limit ? params->max_width : params->width;

		if (accepted + rejected <= room)
			break;
		accepted -= !rejected;
	}
	beam->count = count;
	beam->accepted = accepted;
	beam->limit = keys[count - 1];
	if (accepted < params->max_width && beam->limit < beam->margin_limit)
		beam->limit = beam->margin_limit;
	beam_pad_keys(beam->keys + count);
}

/* Inserts those of up to MAX_PLANES nodes that are near enough. */
static inline void beam_offer(struct beam *beam, const uint32_t *nodes, size_t offered,
			      const double *estimates)
{
	double keys[MAX_PLANES + KEY_BLOCK], least_accepted = INFINITY;
	uint8_t places[MAX_PLANES];
	size_t count = 0;

	if (beam->count == 0 && offered && beam->graph->config.space == SPACE_IP)
		beam->origin = estimates[0];

	/* Few are near enough, so keys are made only for those that a quick test lets through. */
	double slack = (fabs(beam->limit) + fabs(beam->origin)) * KEY_EPSILON + DBL_MIN;
	size_t near =
		kernels->find_below(estimates, offered, beam->origin + beam->limit + slack, places);
	for (size_t i = 0; i < near; i++) {
		uint64_t node = nodes[places[i]];
		uint64_t bits = beam_key_bits(estimates[places[i]] - beam->origin) & ~KEY_PAYLOAD;

		keys[count] = beam_key_from_bits(bits | node << KEY_NODE_SHIFT);
		count += keys[count] < beam->limit ? 1 : 0;
	}
	if (count == 0)
		return;
	if (beam->count + count > beam->workspace->capacity) {
		beam->overflowed = true;
		return;
	}
	for (size_t i = 0; i < count; i++) {
		if (beam->params.filter && beam_filter_rejects(beam, beam_key_node(keys[i]))) {
			keys[i] = beam_key_from_bits(beam_key_bits(keys[i]) | KEY_REJECTED);
			continue;
		}
		beam->accepted++;
		least_accepted = keys[i] < least_accepted ? keys[i] : least_accepted;
	}
	for (size_t i = 0; i < KEY_BLOCK; i++)
		keys[count + i] = INFINITY;
	beam_insert(beam, keys, count);
	if (least_accepted < beam->margin_key && beam->accepted >= MARGIN_RANK)
		beam_update_margin(beam);
	beam_trim(beam);
}

/* Marks the nearest node that is not yet expanded, and returns it. Returns 0 if there is none. */
static inline uint32_t beam_take_unexpanded(struct beam *beam)
{
	for (; beam->unexpanded < beam->count; beam->unexpanded++) {
		double *key = &beam->keys[beam->unexpanded];

		if (!(beam_key_bits(*key) & KEY_EXPANDED)) {
			*key = beam_key_from_bits(beam_key_bits(*key) | KEY_EXPANDED);
			return beam_key_node(*key);
		}
	}
	return 0;
}
