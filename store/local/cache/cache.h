/*
 * What a collection keeps in memory to be searched: its rows, its index and its facets. It is all
 * derived from the tables, so whenever it cannot follow a change it is dropped and loaded again.
 *
 * It is filled in slices, with commits between them. A commit updates what lies behind the point
 * that the filling has reached, and leaves the rest to be read when its turn comes.
 */
#pragma once

#include "index/hnsw/hnsw.h"
#include "store/local/cache/facets.h"
#include "store/local/cache/rows.h"
#include "store/local/write/txn.h"

#define ALL_LOADED UINT64_MAX

/* Under the collection's lock, but for the atomics and for what hnsw.h allows. */
struct search_cache {
	atomic_int references;
	atomic_bool dropped;
	struct hnsw_config config;
	struct hnsw *index; /* NULL while the collection has no dimension */
	struct rows rows;
	_Atomic uint64_t loaded_ino; /* records up to this one are in; then ALL_LOADED */
	bool from_file;

	struct facets *facets; /* NULL until a filter asks */
	uint32_t faceted_rows; /* rows below this are in; then NO_ROW */

	atomic_bool rebuilding;		 /* from nothing, so answers come from a scan */
	_Atomic uint64_t saved_position; /* of the index file; 0 if there is none */
	atomic_bool graph_changed;	 /* by linking, since the save */
	_Atomic double saved_at, save_seconds;
};

static inline bool cache_is_faceted(const struct search_cache *cache, uint32_t row)
{
	return cache->facets && row < cache->faceted_rows;
}

/* A reference to the collection's cache, or NULL. It keeps the memory, not the cache's place. */
struct search_cache *cache_acquire(struct collection *collection);
void cache_release(struct search_cache *cache);
void cache_release_pointer(struct search_cache **cache);
/* These two need the collection's lock, and take NULL. */
size_t cache_memory(const struct search_cache *cache);
bool cache_is_full(const struct search_cache *cache, bool with_facets);

/* Whether the index has more than this backlog, or wants new codes. It needs no lock. */
bool cache_has_work(const struct search_cache *cache, size_t backlog);

/* The settings that a cache is made for. It can go on under any that give an equal one. */
struct hnsw_config cache_config(const struct settings *settings);
bool cache_config_equal(struct hnsw_config a, struct hnsw_config b);

/* These two need the collection's lock for writing. */
void cache_drop(struct collection *collection);
/* Follows a committed edit, reading what it needs from `db`. */
void cache_follow(const struct record_change *change, struct db *db);

/* loading.c */

/* Fills the cache, and if asked its facets. It may be dropped again at any time after. */
int cache_load(struct collection *collection, bool with_facets, const struct cancel *cancel,
	       struct error *err);
