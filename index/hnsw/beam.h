/*
 * The beam: the candidates of a beam search, in one sorted array of keys. It is inline because it
 * is the innermost loop; only beam_search.c includes it.
 *
 * A key is a double: the estimate, with its lowest bits replaced by the node's number and two
 * flags. Equal estimates are thus ordered by node, an order that saving keeps.
 *
 * A query's beam has a variable width. Where the nearest candidates stand out, it stays at `width`.
 * Where many are nearly as near, as among random vectors or in a tight cluster, the links say
 * little about where better ones are, so it keeps all those within a margin.
 *
 * Invariant: keys[-1] is -infinity, and KEY_BLOCK keys of +infinity follow the last.
 */
#pragma once

#include "index/codes/kernels.h"
#include "index/hnsw/beam_search.h"

#include <math.h>

#define KEY_EXPANDED 1U /* its neighbors have been, or are being, visited */
#define KEY_REJECTED 2U /* by the filter */
#define KEY_NODE_SHIFT 2
#define KEY_PAYLOAD ((uint64_t)MAX_SLOTS << KEY_NODE_SHIFT | KEY_REJECTED | KEY_EXPANDED)

/* Up to this many keys, rewriting them all with SIMD is quicker than a binary search. */
#define SHORT_BEAM 160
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
	double nearest_keys[MARGIN_RANK]; /* the least accepted keys */
	double margin_limit;		  /* keys up to this are within the margin */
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

/* Writes the block of +infinity that follows the last key. */
static inline void beam_pad_keys(double *keys)
{
	for (size_t i = 0; i < KEY_BLOCK; i++)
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
			    workspace->key_memory + KEY_BLOCK,
			    .limit = INFINITY,
			    .may_meet_tombstones = workspace->graph->tombstone_count > 0 ||
						   workspace->graph->round,
			    .margin_limit = -INFINITY};

	workspace_clear_visited(workspace);
	for (size_t i = 0; i < MARGIN_RANK; i++)
		beam.nearest_keys[i] = params->margin > 0 ? INFINITY : -INFINITY;
	beam.keys[-1] = -INFINITY;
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

/* How many of the first `span` keys are below this one. */
static inline size_t beam_position_of(const double *keys, size_t span, double key)
{
	size_t position = 0;

	for (; span > 1; span -= span / 2)
		position += keys[position + span / 2 - 1] < key ? span / 2 : 0;
	return position + (keys[position] < key);
}

/* Adds a key to nearest_keys, and moves margin_limit to match. */
static inline void beam_update_margin(struct beam *beam, double key)
{
	double *nearest_keys = beam->nearest_keys;

	for (size_t i = MARGIN_RANK - 1; i > 0; i--) {
		double later = nearest_keys[i - 1] > key ? nearest_keys[i - 1] : key;

		nearest_keys[i] = nearest_keys[i] < later ? nearest_keys[i] : later;
	}
	nearest_keys[0] = nearest_keys[0] < key ? nearest_keys[0] : key;

	double last = nearest_keys[MARGIN_RANK - 1];
	if (last == INFINITY)
		return;
	double least = estimator_best_possible(beam->params.estimator, beam_key_node(last));
	beam->margin_limit = last + beam->params.margin * (last + beam->origin - least);
	if (beam->params.error_margin > 0)
		beam->margin_limit +=
			beam->params.error_margin *
			estimator_likely_error(beam->params.estimator, beam->precision,
					       beam_key_node(last), last + beam->origin);
}

/* Inserts a key in order. The caller has checked that there is room. */
static inline void beam_insert(struct beam *beam, double key)
{
	double *keys = beam->keys;
	bool rejected = beam->params.filter && beam_filter_rejects(beam, beam_key_node(key));

	key = beam_key_from_bits(beam_key_bits(key) | (rejected ? KEY_REJECTED : 0));
	if (beam->count <= SHORT_BEAM) {
		kernels->insert_key(keys, beam->count, key);
	} else {
		size_t position = beam_position_of(keys, beam->count, key);

		memmove(keys + position + 1, keys + position,
			(beam->count - position) * sizeof(*keys));
		keys[position] = key;
	}
	keys[beam->count++ + KEY_BLOCK] = INFINITY;
	beam->accepted += !rejected;
	if (!rejected && key < beam->nearest_keys[MARGIN_RANK - 1])
		beam_update_margin(beam, key);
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

/*
 * Inserts those of the nodes that are near enough. `keys` has their estimates, and is overwritten.
 */
static inline void beam_offer(struct beam *beam, const uint32_t *nodes, size_t offered,
			      double *keys)
{
	double least = INFINITY;
	size_t count = 0;

	if (beam->count == 0 && offered && beam->graph->config.space == SPACE_IP)
		beam->origin = keys[0];
	for (size_t i = 0; i < offered; i++) {
		uint64_t node = nodes[i];
		double key =
			beam_key_from_bits((beam_key_bits(keys[i] - beam->origin) & ~KEY_PAYLOAD) |
					   node << KEY_NODE_SHIFT);

		keys[count] = key;
		count += key < beam->limit;
		least = key < least ? key : least;
	}
	if (count == 0)
		return;
	if (beam->count + count > beam->workspace->capacity) {
		beam->overflowed = true;
		return;
	}
	for (size_t i = 0; i < count; i++)
		beam_insert(beam, keys[i]);
	beam_trim(beam);
	size_t position = beam_position_of(beam->keys, beam->count, least);
	beam->unexpanded = position < beam->unexpanded ? position : beam->unexpanded;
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

/*
 * How many keys are worth a fine estimate: `width` accepted ones, and those that are within the
 * likely error of the last of them.
 */
static inline size_t beam_count_worth_refining(const struct beam *beam)
{
	size_t count = 0, accepted = 0;

	if (beam->accepted <= beam->params.width)
		return beam->count;
	while (accepted < beam->params.width)
		accepted += !(beam_key_bits(beam->keys[count++]) & KEY_REJECTED);

	double last = beam->keys[count - 1];
	double bound = last + estimator_likely_error(beam->params.estimator, beam->precision,
						     beam_key_node(last), last + beam->origin);
	while (count < beam->count && beam->keys[count - 1] <= bound)
		count++;
	return count;
}
