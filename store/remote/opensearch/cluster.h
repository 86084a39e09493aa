/*
 * A store in an OpenSearch cluster, and requests to it. docs/format.md has the layout.
 *
 * Every write is conditional on what was read, so sending it twice cannot apply it twice. It also
 * carries a random stamp, by which its sender can tell afterwards whether it was made.
 *
 * store->lock guards all that is cached here, and is never held across a request.
 */
#pragma once

#include "store/backend.h"
#include "store/remote/client.h"
#include "store/remote/opensearch/reply.h"

#define WINDOWS 8
#define INDEX_NAME_SIZE (REMOTE_NAME_SIZE + UUID_SIZE + 8)
/* Requests name an alias, so that none can make an index by accident. The index adds this. */
#define INDEX_SUFFIX ".1"

struct cached_catalogue {
	struct catalogue *catalogue; /* or NULL */
	double read_at;
};

/* The one thread that reads the next window while its reader is busy with the last. */
struct prefetch {
	pthread_t thread;
	bool is_joinable, is_running;
	atomic_bool must_stop;
	pthread_cond_t ended;
	struct cluster_collection *collection;
	struct window *previous;
	size_t size;
};

struct cluster_store {
	struct store base;
	struct remote_client *client;
	char name[REMOTE_NAME_SIZE];
	char catalogue_alias[INDEX_NAME_SIZE];
	double cache_seconds; /* for what is cached here, beside the kernel's share */
	uint64_t preference;  /* keeps the pages of one search on the same copies of the shards */
	_Atomic uint64_t ino_limit;
	_Atomic int64_t last_sequence;

	pthread_mutex_t lock;
	struct cached_catalogue tree;
	struct entry root;
	struct cluster_collection *collections; /* each holds a reference until the store closes */
	struct window *windows[WINDOWS];	/* the latest used is first */
	struct prefetch prefetch;
};

/* What was read shows every write of anyone's before `time`, and this mount's first `writes`. */
struct freshness {
	double time;
	uint64_t writes;
};

struct totals {
	uint64_t records, vectors, bytes;
};

struct cluster_collection {
	struct collection base;
	struct cluster_collection *next;
	char alias[INDEX_NAME_SIZE];
	_Atomic uint64_t writes; /* requests that may have changed its records */
	atomic_bool expects_old; /* the last write met a record, so the next reads first */

	struct cached_catalogue entries;
	struct freshness refreshed, counted;
	struct totals totals;
	/* The latest record that a get had to ask for, and how many before it came in order. */
	struct buffer last_missed;
	uint64_t last_missed_writes;
	size_t misses_in_order;
};

static inline struct cluster_store *cluster_store_of(struct store *store)
{
	return (struct cluster_store *)store;
}

static inline struct cluster_collection *cluster_collection_of(struct collection *collection)
{
	return (struct cluster_collection *)collection;
}

static inline struct cluster_store *store_of(const struct cluster_collection *collection)
{
	return cluster_store_of(collection->base.store);
}

static inline bool is_fresh(const struct cluster_collection *collection, struct freshness freshness)
{
	return freshness.time > 0 && freshness.writes == collection->writes &&
	       time_elapsed() - freshness.time < store_of(collection)->cache_seconds;
}

/* Sends a request that is safe to repeat. `body` may be NULL. The status may be any. */
PRINTF(6, 7)
int cluster_send(struct cluster_store *store, const char *method, const struct buffer *body,
		 struct remote_reply *reply, struct error *err, const char *path_format, ...);
/* Fails with the reason in `json`: the reply's body, or one item of it. */
int cluster_fail(const struct cluster_store *store, const struct remote_reply *reply,
		 struct span json, struct error *err);
/* Whether that reason is that the index is not there. */
bool cluster_lacks_index(struct span json);
/*
 * After a failure that a change of primary may mend, waits a while and returns 0. Once that has
 * been tried often enough, returns the failure in `err`. *tries starts as 0.
 */
int cluster_wait_to_retry(unsigned *tries, struct error *err);

/* Makes an index and its alias. Returns 1, or 0 if they exist. The texts are JSON members. */
int cluster_create_index(struct cluster_store *store, const char *alias, const char *settings,
			 const char *mappings, struct error *err);

/* Random, not 0, and below 2^62. */
uint64_t stamp_create(void);
/* Makes sure that store->next_ino has millions of numbers ahead that no other mount will use. */
int cluster_reserve_inos(struct cluster_store *store, struct error *err);

/* Where a document stands in its shard's history, for a conditional write. */
struct revision {
	int64_t term, number; /* the term is 0 if there is no document */
};

int revision_parse(struct span json, struct revision *out, struct error *err);

/* The stamps of a document's latest writes, newest first. Those before its first write are 0. */
#define HISTORY_STAMPS 8
struct history {
	uint64_t stamps[HISTORY_STAMPS];
};

struct history history_extend(const struct history *history);
bool history_has(const struct history *history, uint64_t stamp);

#define fail_unsure(err)                                                                           \
	error_set(err, EIO, "the change may or may not have been made: a node failed meanwhile")
