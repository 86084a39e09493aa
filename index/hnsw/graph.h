/*
 * The index's state, shared by the files of index/.
 *
 * A node is a row and its lists of links, one for each level. An entry is one part of one owner.
 * Entries whose rows are the same, twins, share a node, and a node dies with its last entry. Both
 * are numbered from 1, so that 0 means none; a list that is not full ends at a 0.
 *
 * Invariants:
 * 1. Every linked node but the root has an anchor: an older node that keeps a link to it on level
 *    0. So all can be reached from the root.
 * 2. A link may lead to a dead node, which walks ignore, but never to a waiting or free one.
 * 3. A slot is reused only in an exclusive call, and only after every worker that could have seen
 *    a link to it has left `shape`.
 *
 * Locks, in order:
 * - shape: a worker holds it shared for each job. An exclusive call takes it to move arrays.
 * - edit: for changing links, anchors, the root, the top and the sweep. Only workers, saving and
 *   validation take it.
 * - queue: for the backlog, the chains of dead and free nodes, and changes of state.
 * Searches take none of them: the caller keeps searches apart from all that moves or reuses
 * memory, and links are atomic. Entries, owners and buckets change only in exclusive calls, and
 * workers never read them.
 */
#pragma once

#include "index/base/region.h"
#include "index/codes/quantizer.h"
#include "index/hnsw/hnsw.h"

#include <pthread.h>
#include <stdatomic.h>

#define MAX_NEIGHBORS 256
#define MAX_LINKS (2 * MAX_NEIGHBORS)
#define MAX_LEVEL 15
/* For nodes and for entries; it lets a count of hits be an int. */
#define MAX_SLOTS ((uint32_t)INT32_MAX)
#define RECENT_NODES 32

typedef _Atomic uint32_t link_t;

enum node_state {
	NODE_FREE,
	NODE_WAITING,	/* in the queue */
	NODE_CANCELLED, /* died in the queue */
	NODE_LINKED,
	NODE_REMOVED,  /* dead, and may still anchor others */
	NODE_BYPASSED, /* dead; some links to it may remain */
	NODE_SWEEPING, /* dead; the sweep under way takes the last links to it */
};

/* Which estimates could not tell a node's neighbours apart when it was linked. */
enum blur {
	BLUR_NONE,
	BLUR_COARSE,
	BLUR_FINE, /* and so the coarse ones too */
	BLUR_GRADES,
};

struct node {
	uint32_t first_entry;
	uint32_t next; /* in its bucket while it has entries, and afterwards in a chain */
	uint32_t anchor;
	uint32_t birth; /* counts the nodes linked before it */
	uint32_t upper; /* where its lists above level 0 start */
	uint8_t level;	/* stays with the slot, and so does `upper` */
	uint8_t blur;
	bool filed; /* its row is set, and it is in a bucket */
};

struct entry {
	uint32_t owner, part, node;
	uint32_t next_part; /* or the next free entry */
	uint32_t next_twin, previous_twin;
};

/* Nodes strung on `next`. */
struct chain {
	uint32_t first, last, count;
};

/* The nodes that wait, oldest first. A place is set to 0 once its node is dealt with. */
struct queue {
	struct region places;
	_Atomic size_t start;
	size_t taken, end;
	size_t base; /* the number of the first place in memory */
};

struct graph {
	struct hnsw_config config;
	struct codec codec;
	pthread_rwlock_t *shape;
	pthread_mutex_t edit, queue;

	struct region states; /* a byte a node, apart from the rest so that they stay in cache */
	struct region nodes, halves[GRAINS], links, upper_links;
	uint32_t node_end, node_capacity, upper_end;

	struct region entries, owners, buckets;
	uint32_t entry_end, free_entry, entry_count;
	size_t owner_end, owner_count, bucket_count, filed_count;
	struct row staged;    /* owns its memory */
	uint64_t *unrestored; /* while loading: a bit for each saved owner not yet restored */
	size_t unrestored_end;

	link_t root, top; /* where walks start: on level 0, and on the highest level */
	_Atomic uint32_t births;
	uint32_t recent[RECENT_NODES]; /* by birth */
	uint32_t sweep_at, sweep_end;

	struct queue waiting;
	struct chain removed, bypassed, sweeping, swept, free;
	_Atomic uint32_t waiting_count, linked_count, removed_count;
	_Atomic uint32_t dead_count; /* nodes that are removed, bypassed or being swept */
	_Atomic uint32_t blur_counts[BLUR_GRADES]; /* of linked nodes */

	struct walker *idle_walkers; /* under `queue` */
	_Atomic size_t array_memory, walker_memory;
};

struct hnsw {
	pthread_rwlock_t shape;
	struct graph *graph;

	/* Both graph pointers change only with `shape` held for writing. */
	struct graph *replacement; /* NULL unless a rebuild is under way */
	uint32_t copied_end;	   /* the replacement has the owners below this */
	atomic_bool copying;	   /* a thread is in hnsw_rebuild_step */
	/* The graph that was replaced. A worker frees it, so that no exclusive call has to. */
	_Atomic(struct graph *) retired;
};

static inline struct node *node_at(const struct graph *graph, uint32_t node)
{
	return (struct node *)graph->nodes.data + node;
}

static inline enum node_state node_state(const struct graph *graph, uint32_t node)
{
	return atomic_load_explicit((_Atomic uint8_t *)graph->states.data + node,
				    memory_order_acquire);
}

static inline void node_set_state(struct graph *graph, uint32_t node, enum node_state state)
{
	atomic_store_explicit((_Atomic uint8_t *)graph->states.data + node, (uint8_t)state,
			      memory_order_release);
}

static inline bool node_is_linked(const struct graph *graph, uint32_t node)
{
	return node_state(graph, node) == NODE_LINKED;
}

/* Moves the linked ones to the front, and returns how many they are. */
static inline size_t nodes_keep_linked(const struct graph *graph, uint32_t *nodes, size_t count)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		nodes[kept] = nodes[i];
		kept += node_is_linked(graph, nodes[i]);
	}
	return kept;
}

static inline bool node_is_older(const struct graph *graph, uint32_t node, uint32_t than)
{
	return node_at(graph, node)->birth < node_at(graph, than)->birth;
}

static inline struct row graph_rows(const struct graph *graph)
{
	return (struct row){{graph->halves[GRAIN_COARSE].data, graph->halves[GRAIN_FINE].data}};
}

static inline struct row node_row(const struct graph *graph, uint32_t node)
{
	struct row rows = graph_rows(graph);

	return (struct row){{codec_half(&graph->codec, &rows, GRAIN_COARSE, node),
			     codec_half(&graph->codec, &rows, GRAIN_FINE, node)}};
}

static inline void node_probe(const struct graph *graph, uint32_t node, struct probe *probe)
{
	probe_init(probe, &graph->codec, graph_rows(graph), node_row(graph, node));
}

static inline size_t level_width(const struct graph *graph, unsigned level)
{
	return level ? graph->config.max_neighbors : 2 * graph->config.max_neighbors;
}

static inline link_t *node_links(const struct graph *graph, uint32_t node, unsigned level)
{
	if (level == 0)
		return (link_t *)graph->links.data + node * level_width(graph, 0);
	size_t list = (size_t)node_at(graph, node)->upper + level - 1;
	return (link_t *)graph->upper_links.data + list * level_width(graph, level);
}

static inline uint32_t link_read(const link_t *link)
{
	return atomic_load_explicit(link, memory_order_acquire);
}

static inline void link_write(link_t *link, uint32_t node)
{
	atomic_store_explicit(link, node, memory_order_release);
}

static inline struct entry *entry_at(const struct graph *graph, uint32_t entry)
{
	return (struct entry *)graph->entries.data + entry;
}

/* The entry of its part 0, if the owner is known. */
static inline uint32_t owner_entry(const struct graph *graph, size_t owner)
{
	return owner < graph->owner_end ? ((uint32_t *)graph->owners.data)[owner] : 0;
}

static inline link_t *queue_place(const struct queue *queue, size_t place)
{
	return (link_t *)queue->places.data + (place - queue->base);
}

static inline bool bit_test(const uint64_t *bits, size_t at)
{
	return bits[at / 64] >> (at % 64) & 1;
}

static inline void bit_flip(uint64_t *bits, size_t at)
{
	bits[at / 64] ^= UINT64_C(1) << (at % 64);
}

/* hnsw_create, with a choice of rows. */
int index_create(const struct hnsw_config *config, bool wide, struct hnsw **out, struct error *err);
int graph_create(const struct hnsw_config *config, bool wide, pthread_rwlock_t *shape,
		 struct graph **out, struct error *err);
void graph_destroy(struct graph *graph);
/* Exclusive. Tells the regions how full they are, and brings array_memory up to date. */
void graph_measure(struct graph *graph);

/* Exclusive. After this, `count` calls of graph_new_node and graph_enqueue cannot fail. */
int graph_reserve(struct graph *graph, size_t count, struct error *err);
/* Exclusive. A node with no row, entries or links. */
uint32_t graph_new_node(struct graph *graph);
/* For loading, when no worker runs: a new slot of the given level, or 0 if memory ran out. */
uint32_t graph_append_node(struct graph *graph, unsigned level);
/* For loading: room for the rows of the appended nodes, and for `waiting` of them in the queue. */
int graph_reserve_loaded(struct graph *graph, size_t waiting, struct error *err);
/* Exclusive. Puts a new node in the queue. */
void graph_enqueue(struct graph *graph, uint32_t node);
/* Exclusive. For a node that has lost its last entry. */
void graph_kill(struct graph *graph, uint32_t node);

void chain_add(struct graph *graph, struct chain *chain, uint32_t node);
/* 0 if it is empty. */
uint32_t chain_take(struct graph *graph, struct chain *chain);
/* Moves all of `from` to the end of `to`. */
void chain_move(struct graph *graph, struct chain *to, struct chain *from);

/* Checks the links and the anchors, which needs no rows. No worker may run. */
int graph_validate_links(const struct graph *graph, struct error *err);
