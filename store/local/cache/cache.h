/*
 * What a collection keeps in memory to be searched: its rows and, once something needs them, its
 * vector index, facets, keyword index, orders and values. It is all derived from the tables, so
 * whenever it cannot follow a change it is dropped and loaded again.
 *
 * It is filled in slices, with commits between them. A commit updates what lies behind the point
 * that the filling has reached, and leaves the rest to be read by a later slice.
 */
#pragma once

#include "index/hnsw/hnsw.h"
#include "index/keywords/inverted_index.h"
#include "store/local/browse/memo.h"
#include "store/local/browse/values.h"
#include "store/local/cache/facets.h"
#include "store/local/cache/rows.h"
#include "store/local/state/state.h"

#define ALL_LOADED UINT64_MAX

/* What a user of the cache needs of it, beside the rows. */
enum cache_part {
	CACHE_INDEX = 1,
	CACHE_FACETS = 2,
	CACHE_KEYWORDS = 4,
	CACHE_ID_ORDER = 8,
	CACHE_INSERTION_ORDER = 16,
	CACHE_VALUES = 32,
};

/* Under the collection's lock, but for the atomics and for what hnsw.h allows. */
struct search_cache {
	atomic_int references;
	atomic_bool dropped;
	struct hnsw_config config;
	/* The index file decides the numbers of the rows, so a cache cannot gain an index later. */
	bool is_indexed;
	struct hnsw *index; /* NULL unless is_indexed and the collection has a dimension */
	struct rows rows;
	_Atomic uint64_t loaded_ino; /* records up to this one are in; then ALL_LOADED */
	bool from_file;

	struct facets *facets; /* NULL until a filter asks */
	uint32_t faceted_rows; /* rows below this are in; then NO_ROW */

	struct inverted_index *keywords; /* NULL until a keyword search asks */
	const char *language;		 /* of that */
	uint32_t keyword_rows;		 /* rows below this are in; then NO_ROW */
	struct buffer deferred_rows;	 /* but for these, as uint32_t */

	struct sorted_list id_order, insertion_order; /* of rows */
	int64_t *sequences;			      /* by row, for the order of insertion */
	uint32_t sequence_capacity;
	struct value_index values;
	/* For each of those, rows below this are in; then NO_ROW. */
	uint32_t id_order_rows, insertion_order_rows, value_rows;
	struct memo memo; /* it has a lock of its own */

	atomic_bool rebuilding;		 /* from nothing, so answers come from a scan */
	_Atomic uint64_t saved_position; /* of the index file; 0 if there is none */
	atomic_bool graph_changed;	 /* by linking, since the save */
	_Atomic double saved_at, save_seconds;
};

static inline bool cache_is_faceted(const struct search_cache *cache, uint32_t row)
{
	return cache->facets && row < cache->faceted_rows;
}

/* A reference to the collection's cache, or NULL. The cache may still be dropped while it is held.
 */
struct search_cache *cache_acquire(struct local_collection *collection);
void cache_release(struct search_cache *cache);
void cache_release_pointer(struct search_cache **cache);
/* These two need the collection's lock, and take NULL. */
size_t cache_memory(const struct search_cache *cache);
bool cache_is_full(const struct search_cache *cache, unsigned parts);

/* Whether the index has more than this backlog, or wants new codes. It needs no lock. */
bool cache_has_work(const struct search_cache *cache, size_t backlog);

/* The settings that a cache is made for. It can go on under any that give an equal one. */
struct hnsw_config cache_config(const struct settings *settings);
bool cache_config_equal(struct hnsw_config a, struct hnsw_config b);

/* Takes the cache from its collection, whose lock the caller holds for writing. */
void cache_drop(struct local_collection *collection);
/* The same, taking the lock. */
void cache_unload(struct local_collection *collection);
