/* Keeping a cache in step with commits. */
#pragma once

#include "store/local/state/state.h"

/* What a transaction did to one record, for the cache and for the watchers. */
struct record_change {
	struct record_change *next;
	struct local_collection *collection;
	enum change_kind kind;
	uint64_t ino;
	uint64_t old_version, version; /* 0 for none; both 0 if the attributes alone changed */
	int64_t key;
	const struct record *added; /* a new record, if it is still at hand at the commit */
	bool same_vectors;
	bool is_metadata_only; /* and `new_metadata` is set */
	bool renumbered;       /* it has another inode number than before */
	bool was_damaged;      /* so nothing is known of the old version */
	struct buffer id;      /* absent if nobody needs to be told */
	struct buffer old_metadata, new_metadata;
};

/*
 * Applies a committed change to the collection's cache, if it has one, reading what it needs from
 * `db`. The caller holds the collection's lock for writing. If it fails, the cache is dropped.
 */
void cache_follow(const struct record_change *change, struct db *db);

/* Whether every change of the list has `added`, so that none undoes another. */
bool changes_only_add(const struct record_change *changes);
/* For such a list, under the collections' locks: whether a cache will have to read the tables. */
bool changes_need_tables(const struct record_change *changes);
/* A quicker cache_follow for a change of such a list. `db` may be NULL if no table is needed. */
void cache_follow_addition(const struct record_change *change, struct db *db);
