/*
 * A Chroma server as a store. The server has tenants, databases, collections and records. All else
 * in the tree, such as links and scratch files, is in this process alone.
 *
 * The one lock guards all that changes in these structs, and is never held across a request. So
 * whoever keeps an answer first checks that `changes` has not moved since they asked.
 */
#pragma once

#include "store/backend.h"
#include "store/remote/client.h"

/* The hosted service's quota for the records of one read, and of one write. */
#define RECORDS_PER_REQUEST 300
#define WINDOWS_KEPT 4
#define LOOKUPS_KEPT 8
#define ANCHORS_MAX 8

/* A record's place in a walk through a collection; see paging.c. It is also a scan's cursor. */
struct bookmark {
	uint64_t position; /* the offset that the record had, which deletions since have lowered */
	uint64_t page;	   /* the serial number of the page that it was on */
	uint64_t anchors[ANCHORS_MAX]; /* the hashes of its id, and of those that followed */
	uint32_t anchor_count;	       /* 0 for the place before the first record */
	uint32_t reaches_end;	       /* nothing followed the anchors */
};

struct chroma_collection {
	struct collection base;
	struct buffer path;   /* of its database's collections, in the API */
	char uuid[UUID_SIZE]; /* the server's; `base` keeps the first if it is made again */
	struct settings settings;
	json_t *description; /* as the server gave it */
	bool is_removed;
	bool is_being_made_again; /* so the server may lack it for a moment; see directories.c */

	uint64_t changes; /* moves after each write of records by this process */
	uint64_t records;
	double count_time;
	uint64_t first_hash;	   /* of the id that a listing last began with */
	struct bookmark last_read; /* of the record last got by its id from a window */
};

/* The one thread that fetches a reader's next window. */
struct read_ahead {
	pthread_t thread;
	bool was_started, is_running;
	atomic_bool must_stop;
	pthread_cond_t ended;
	struct chroma_collection *collection; /* a counted reference while it runs */
	struct bookmark after;
};

struct chroma_store {
	struct store base;
	struct remote_client *client;
	double cache_seconds; /* its own share; the kernel has the rest */
	bool takes_base64;
	struct buffer tenants, links; /* names, each with a NUL */
	struct attrs owner;	      /* what everything on the server is shown with */

	pthread_mutex_t lock;
	uint64_t changes;	/* moves with each removal or rename of a directory */
	struct buffer by_place; /* pointers to each struct tree_node, in the order of addresses */
	struct tree_node *by_ino;
	size_t scratch_bytes;
	/* Recent pages, newest first: runs of whole records, and records that were got by id. */
	struct page *windows[WINDOWS_KEPT], *lookups[LOOKUPS_KEPT];
	struct read_ahead ahead;
	_Atomic uint64_t next_page;
};

static inline struct chroma_store *chroma_store_of(struct store *store)
{
	return (struct chroma_store *)store;
}

static inline struct chroma_collection *chroma_collection_of(struct collection *collection)
{
	return (struct chroma_collection *)collection;
}

static inline struct chroma_store *store_of(const struct chroma_collection *collection)
{
	return chroma_store_of(collection->base.store);
}

static inline bool is_fresh(const struct chroma_store *store, double asked_at)
{
	return asked_at > 0 && time_elapsed() - asked_at < store->cache_seconds;
}

static inline void store_unlock(struct chroma_store **store)
{
	pthread_mutex_unlock(&(*store)->lock);
}

/* Holds the store's lock until the end of the block. */
#define STORE_LOCKED(store)                                                                        \
	CLEANUP(store_unlock) struct chroma_store *locked_store = (store);                         \
	pthread_mutex_lock(&locked_store->lock)
