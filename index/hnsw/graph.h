/*
 * The index's state, shared by the files of index/hnsw/.
 *
 * A node is a code and its lists of links, one list for each level. A vector_ref ties one part of
 * one owner to its node. Vectors with the same code share a node, which is deleted with its last
 * ref. Nodes and refs are numbered from 1, so that 0 means none; a list that is not full ends at a
 * 0.
 *
 * Invariants, which validate.c checks:
 * 1. Every linked node but the root has a parent: an older node that keeps a link to it on level 0.
 *    The parents form a spanning tree, so every node can be reached from the root.
 * 2. A link may lead to a tombstone, which searches skip, but never to a free node. Nor does one
 *    lead to a waiting node, unless a round of bulk linking has taken that (bulk.c).
 * 3. A slot is reused only in an exclusive call, and only after every worker that could have seen a
 *    link to it has released resize_lock.
 *
 * Locks, in the order in which they are taken:
 * - resize_lock: a worker holds it for reading during each job. It is taken for writing to move
 *   arrays, to reuse slots and to replace the graph.
 * - link_lock: for changing links, parents, the root, the entry point and the sweep. Only workers
 *   and saving take it.
 * - state_lock: for the insert queue, the round, the chains of tombstones and free slots, and
 * changes of a node's state. Searches read the graph under none of them: the caller keeps searches
 * apart from all that moves or reuses memory, and links are atomic. Refs, owners and buckets change
 * only in exclusive calls, and workers never read them.
 */
#pragma once

#include "index/base/lock.h"
#include "index/base/region.h"
#include "index/codes/estimator.h"
#include "index/hnsw/hnsw.h"

#include <stdatomic.h>

#define MAX_NEIGHBORS 256
#define MAX_LINKS (2 * MAX_NEIGHBORS)
#define MAX_LEVEL 15
/* The limit on nodes, and on refs. It lets a count of hits be an int. */
#define MAX_SLOTS ((uint32_t)INT32_MAX)
#define RECENT_NODES 32

typedef _Atomic uint32_t link_t;

/*
 * A node goes through these states in order, and is then free again. One that is deleted while it
 * waits goes through NODE_CANCELLED to free; no other is ever cancelled.
 */
enum graph_node_state {
	NODE_FREE,
	NODE_WAITING,	/* in the insert queue */
	NODE_CANCELLED, /* deleted, but still in the insert queue */
	NODE_LINKED,
	NODE_UNREPAIRED, /* a tombstone that may still be a parent */
	NODE_REPAIRED,	 /* a tombstone; some one-way links to it may remain */
	NODE_SWEEPING,	 /* a tombstone whose last links the current sweep removes */
};

/*
 * Which estimates had an error too large to put the results of a beam search in order. A node keeps
 * the value from the search that linked it.
 */
enum ambiguity {
	AMBIGUITY_NONE,
	AMBIGUITY_COARSE,
	AMBIGUITY_FINE, /* and so the coarse ones too */
	AMBIGUITY_KINDS,
};

struct graph_node {
	uint32_t first_ref;
	uint32_t next; /* in its hash bucket while it has refs, and afterwards in a graph_chain */
	link_t parent;
	union {
		uint32_t link_order;	 /* counts the nodes linked before it */
		uint32_t round_position; /* until then: in the queue, from the start of its round */
	};
	uint32_t upper; /* the index in upper_links of its list for level 1 */
	uint8_t level;	/* stays with the slot, and so does `upper` */
	_Atomic uint8_t ambiguity;
	bool is_hashed; /* its code is set, and it is in a hash bucket */
};

struct vector_ref {
	uint32_t owner;
	uint32_t node; /* in a free ref, the next free one */
};

/*
 * The rest of a ref, which is all 0 for an owner's only vector that has no duplicate. So the array
 * ends after the last ref that has needed it.
 */
struct ref_ties {
	uint32_t part;
	uint32_t next_part;			     /* of the same owner */
	uint32_t next_duplicate, previous_duplicate; /* the other refs of the same node */
};

/* A linked list of nodes, through their `next`. */
struct graph_chain {
	uint32_t first, last, count;
};

/*
 * The nodes that wait to be linked, oldest first. Workers have taken the positions below `taken`,
 * and set each to 0 when they have finished with it. All below `start` are finished.
 */
struct insert_queue {
	struct region positions;
	_Atomic size_t start;
	size_t taken, end;
	size_t base; /* the position of the first element of the array */
};

struct graph {
	struct hnsw_config config;
	struct quantizer quantizer;
	pthread_rwlock_t *resize_lock;
	pthread_mutex_t link_lock, state_lock;

	/* a byte for each node; apart from `nodes`, so that they stay in cache */
	struct region states;
	struct region nodes, halves[PRECISION_COUNT], links, upper_links;
	uint32_t node_end, node_capacity, upper_end;

	struct region refs, ties, owners, buckets;
	uint32_t ref_end, ties_end, free_ref, vector_count;
	size_t owner_end, owner_count, bucket_count, hashed_count;
	struct vector_code scratch_code; /* for a vector that is being added */
	uint64_t *unrestored; /* while loading: a bit for each saved owner not yet restored */
	size_t unrestored_end;

	/* The root of the spanning tree, and the node on the highest level where searches start. */
	link_t root, entry_point;
	_Atomic uint32_t next_link_order;
	uint32_t recently_linked[RECENT_NODES]; /* a ring, indexed by link_order */
	uint32_t sweep_at, sweep_end;

	struct insert_queue waiting;
	_Atomic(struct bulk_round *) round; /* NULL unless one is under way */
	struct graph_chain unrepaired, repaired, sweeping, swept, free;
	_Atomic uint32_t waiting_count, linked_count, unrepaired_count;
	_Atomic uint32_t tombstone_count; /* unrepaired, repaired or being swept */
	_Atomic uint32_t ambiguity_counts[AMBIGUITY_KINDS]; /* of linked nodes */

	struct workspace *idle_workspaces; /* under state_lock */
	_Atomic size_t array_memory, workspace_memory;
};

struct hnsw {
	pthread_rwlock_t resize_lock;
	struct graph *graph;

	/* Both graph pointers change only with resize_lock held for writing. */
	struct graph *replacement; /* NULL unless a rebuild is under way */
	uint32_t copied_end;	   /* the replacement has the owners below this */
	atomic_bool copying;	   /* a thread is in hnsw_rebuild_step */
	/* The graph that was replaced. A worker frees it, so that no exclusive call has to. */
	_Atomic(struct graph *) retired;
};

static inline struct graph_node *graph_node(const struct graph *graph, uint32_t node)
{
	return (struct graph_node *)graph->nodes.data + node;
}

static inline enum graph_node_state graph_node_state(const struct graph *graph, uint32_t node)
{
	return atomic_load_explicit((_Atomic uint8_t *)graph->states.data + node,
				    memory_order_acquire);
}

static inline void graph_node_set_state(struct graph *graph, uint32_t node,
					enum graph_node_state state)
{
	atomic_store_explicit((_Atomic uint8_t *)graph->states.data + node, (uint8_t)state,
			      memory_order_release);
}

static inline bool graph_node_is_linked(const struct graph *graph, uint32_t node)
{
	return graph_node_state(graph, node) == NODE_LINKED;
}

/* Moves the nodes that are linked to the front of the array, and returns how many they are. */
static inline size_t graph_keep_linked_nodes(const struct graph *graph, uint32_t *nodes,
					     size_t count)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		nodes[kept] = nodes[i];
		kept += graph_node_is_linked(graph, nodes[i]);
	}
	return kept;
}

static inline bool graph_node_is_older(const struct graph *graph, uint32_t node, uint32_t than)
{
	return graph_node(graph, node)->link_order < graph_node(graph, than)->link_order;
}

/* The array of all the nodes' codes. */
static inline struct vector_code graph_codes(const struct graph *graph)
{
	return (struct vector_code){
		{graph->halves[PRECISION_COARSE].data, graph->halves[PRECISION_FINE].data}};
}

static inline struct vector_code graph_node_code(const struct graph *graph, uint32_t node)
{
	struct vector_code codes = graph_codes(graph);

	return (struct vector_code){
		{quantizer_code_half(&graph->quantizer, &codes, PRECISION_COARSE, node),
		 quantizer_code_half(&graph->quantizer, &codes, PRECISION_FINE, node)}};
}

/* Sets up an estimator of the distances from this node to the others. */
static inline void graph_node_estimator(const struct graph *graph, uint32_t node,
					struct estimator *estimator)
{
	estimator_init_at(estimator, &graph->quantizer, graph_codes(graph), node, PRECISION_FINE);
}

static inline size_t graph_max_links(const struct graph *graph, unsigned level)
{
	return level ? graph->config.max_neighbors : 2 * graph->config.max_neighbors;
}

static inline link_t *graph_node_links(const struct graph *graph, uint32_t node, unsigned level)
{
	if (level == 0)
		return (link_t *)graph->links.data + node * graph_max_links(graph, 0);
	size_t list = (size_t)graph_node(graph, node)->upper + level - 1;
	return (link_t *)graph->upper_links.data + list * graph_max_links(graph, level);
}

__attribute__((always_inline)) static inline void
graph_prefetch_links(const struct graph *graph, uint32_t node, unsigned level)
{
	const link_t *links = graph_node_links(graph, node, level);

	__builtin_prefetch((const void *)links);
	__builtin_prefetch((const void *)(links + graph_max_links(graph, level) - 1));
}

static inline uint32_t link_read(const link_t *link)
{
	return atomic_load_explicit(link, memory_order_acquire);
}

static inline void link_write(link_t *link, uint32_t node)
{
	atomic_store_explicit(link, node, memory_order_release);
}

static inline struct vector_ref *graph_ref(const struct graph *graph, uint32_t ref)
{
	return (struct vector_ref *)graph->refs.data + ref;
}

static inline struct ref_ties graph_ref_ties(const struct graph *graph, uint32_t ref)
{
	return ref < graph->ties_end ? ((const struct ref_ties *)graph->ties.data)[ref]
				     : (struct ref_ties){0};
}

/* The ref of the owner's part 0, or 0 if the owner is unknown. */
static inline uint32_t graph_first_ref_of_owner(const struct graph *graph, size_t owner)
{
	return owner < graph->owner_end ? ((uint32_t *)graph->owners.data)[owner] : 0;
}

static inline link_t *insert_queue_at(const struct insert_queue *queue, size_t position)
{
	assert(position >= queue->base);
	return (link_t *)queue->positions.data + (position - queue->base);
}

static inline bool bit_test(const uint64_t *bits, size_t at)
{
	return bits[at / 64] >> (at % 64) & 1;
}

static inline void bit_flip(uint64_t *bits, size_t at)
{
	bits[at / 64] ^= UINT64_C(1) << (at % 64);
}

/* As hnsw_create, with a choice of codes. */
int hnsw_create_with_codes(const struct hnsw_config *config, enum code_kind kind, struct hnsw **out,
			   struct error *err);
int graph_create(const struct hnsw_config *config, enum code_kind kind,
		 pthread_rwlock_t *resize_lock, struct graph **out, struct error *err);
void graph_destroy(struct graph *graph);
/* Exclusive. Tells the regions how full they are, and brings array_memory up to date. */
void graph_update_memory_use(struct graph *graph);

/* Exclusive. After this, `count` calls of graph_new_node and graph_enqueue cannot fail. */
int graph_reserve(struct graph *graph, size_t count, struct error *err);
/*
 * Exclusive. Takes a free slot or a new one, and returns it as a node with no code, refs or links.
 */
uint32_t graph_new_node(struct graph *graph);
/* For loading, when no worker runs: a new slot of the given level, or 0 if memory ran out. */
uint32_t graph_append_node(struct graph *graph, unsigned level);
/*
 * For loading: makes room for the codes of the appended nodes, and for `waiting` of them in the
 * insert queue.
 */
int graph_reserve_loaded(struct graph *graph, size_t waiting, struct error *err);
/* Exclusive. Puts a new node in the insert queue. */
void graph_enqueue(struct graph *graph, uint32_t node);
/*
 * Exclusive. Makes a tombstone of a node that has lost its last ref, or cancels it if it still
 * waits.
 */
void graph_delete_node(struct graph *graph, uint32_t node);

/* The chains need state_lock, or resize_lock for writing. */
void graph_chain_append(struct graph *graph, struct graph_chain *chain, uint32_t node);
/* Removes the first node and returns it, or returns 0 if the chain is empty. */
uint32_t graph_chain_take(struct graph *graph, struct graph_chain *chain);
/* Moves all of `from` to the end of `to`. */
void graph_chain_move(struct graph *graph, struct graph_chain *to, struct graph_chain *from);

/* Checks the links and the parents, which needs no codes. No worker may run. */
int graph_validate_links(const struct graph *graph, struct error *err);
