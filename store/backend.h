/*
 * The seam between the record layer and whatever keeps the data. A back end is a table of
 * operations. It embeds struct store and struct collection at the start of its own structs.
 *
 * A back end deals in ids, records, filters, vectors and entries. Embedding, file names and formats
 * are above it. Its operations are thread-safe, and have the meaning that records.h and entries.h
 * give the calls of the same names. docs/architecture.md says how to add one.
 */
#pragma once

#include "store/activity.h"
#include "store/records.h"

#include <pthread.h>
#include <stdatomic.h>

struct store {
	const struct backend *backend;
	char *path; /* or address */
	struct store_options options;
	bool lacks_allow_write; /* the back end has made it read-only for that reason */
	atomic_int references;
	_Atomic uint64_t next_ino; /* the back end sets it as it opens */
	double cache_seconds; /* see store_cache_seconds; the back end may set it as it opens */
	struct store *live;   /* the store itself, unless it is a snapshot */

	/* A snapshot's. */
	uint64_t number;
	struct timespec creation_time;

	/* The live store's. The back end leaves these alone. */
	pthread_rwlock_t watchers_lock; /* held for reading while watchers are called */
	struct watcher *watchers;
	struct embedders *embedders;
	struct past_vectors *past_vectors;
	struct activity activity;
};

/* Each reference also holds the store, but for the one that the store itself may have. */
struct collection {
	struct store *store;
	uint64_t ino;
	char uuid[UUID_SIZE];
	atomic_int references;
	_Atomic uint64_t log_last; /* as in struct collection_info; the back end keeps it */
	_Atomic uint64_t reembeds; /* the back end adds one before a search can see an OP_REEMBED */
	_Atomic uint64_t passages_embedded;
	struct escaped_ids *_Atomic escaped_ids; /* one allocation; see files/shallow_walk.c */
	struct activity activity;
};

/* The answer to one query. Starts as {0}. */
struct hit_list {
	struct hit *hits;
	size_t count;
	struct arena ids, contents;  /* which the hits point into */
	struct keyword_query *words; /* the query's, to be freed; NULL until something needs them */
	double farthest; /* after fusion: the distance that scores 0, or NAN if all records were
			    near */
};

void hit_list_finish(struct hit_list *list);

/*
 * The retrieval step of a search, with one hit for each record. Only a query in MODE_KEYWORD is
 * still QUERY_TEXT. For one in MODE_HYBRID, search both ways and call hit_list_fuse.
 */
struct retrieval {
	const struct query *queries;
	size_t count;
	/*
	 * The back end should fetch the content of the first hits in the same step, as of the same
	 * moment: up to HITS_AT_ONE_MOMENT_MAX of them, and about this many bytes.
	 */
	size_t content_bytes;
	/* Call it once for each query, on any thread, with no lock held. It may change the list. */
	int (*deliver)(void *context, size_t query, struct hit_list *list, struct error *err);
	void *context;
	const struct cancel *cancel;
};

struct backend {
	unsigned capabilities; /* a set of enum store_capability */
	double cache_seconds;  /* what a store's starts as */

	/* It calls store_init before anything that might report. */
	int (*open)(const char *path, const struct store_options *options, struct store **out,
		    struct error *err);
	/* For a snapshot too, once its last reference is gone. It ends with store_finish. */
	int (*close)(struct store *store, struct error *err);

	int (*get_entry)(struct store *store, struct address address, struct entry_parts parts,
			 struct entry *out, struct error *err);
	int (*first_entry)(struct store *store, struct entry_range range, bool from_end,
			   struct entry *out, struct buffer *name, struct error *err);

	int (*open_collection)(struct store *store, uint64_t ino, struct collection **out,
			       struct error *err);
	/* Once its last reference is gone. */
	void (*free_collection)(struct collection *collection);
	int (*describe)(struct collection *collection, struct collection_info *out,
			struct error *err);

	int (*get)(struct collection *collection, const struct record_key *keys, size_t count,
		   unsigned parts, struct stored_record *out, struct error *err);
	/* The page is empty, and has room for scan->limit records. */
	int (*scan)(struct collection *collection, const struct record_scan *scan,
		    struct record_page *page, struct error *err);
	int (*apply)(struct store *store, struct write_batch *batch, struct error *err);

	int (*retrieve)(struct collection *collection, const struct retrieval *retrieval,
			struct error *err);
	/*
	 * Fetches the content of hits from the first on, into `arena`, and stops after about
	 * `bytes`. Returns how many it has dealt with, at least one. A hit whose record no longer
	 * has that version is left without content.
	 */
	int (*fetch)(struct collection *collection, struct hit *hits, size_t count, unsigned parts,
		     size_t bytes, struct arena *arena, const struct cancel *cancel,
		     struct error *err);

	int (*count)(struct collection *collection, struct record_scope scope, uint64_t *out,
		     const struct cancel *cancel, struct error *err);
	/* The page is empty. */
	int (*browse)(struct collection *collection, const struct browse *browse,
		      struct browse_page *page, const struct cancel *cancel, struct error *err);

	int (*upkeep)(struct store *store, struct collection *collection, enum upkeep_task task,
		      const struct cancel *cancel, struct error *err);

	/* The rest are optional. */

	int (*describe_settings)(struct collection *collection, struct collection_info *out,
				 struct error *err);
	int (*open_by_uuid)(struct store *store, const char *uuid, struct collection **out,
			    struct error *err);
	int (*expect_reads)(struct collection *collection, const struct span *ids, size_t count,
			    struct error *err);
	/* These fill in what only the back end knows. */
	int (*collection_stats)(struct collection *collection, struct collection_stats *out,
				struct error *err);
	int (*store_stats)(struct store *store, struct store_stats *out, struct error *err);
	/* Returns 1 with a vector that was made from the text with this digest, and 0 if none was.
	 */
	int (*find_vector)(struct collection *collection, const struct digest *digest,
			   size_t dimension, float *out, struct error *err);
	/* With STORE_HAS_LOG. The page is empty, and has room for `limit` rows. */
	int (*read_log)(struct collection *collection, uint64_t seq, size_t limit,
			struct log_page *page, struct error *err);
	/* With STORE_HAS_SNAPSHOTS. */
	const struct snapshot_operations *snapshots;
};

/* As the calls of store.h. */
struct snapshot_operations {
	int (*make)(struct store *store, const char *name, const struct cancel *cancel,
		    struct error *err);
	int (*remove)(struct store *store, const char *name, struct error *err);
	int (*list)(struct store *store, uint64_t after, item_visitor visit, void *context,
		    struct error *err);
	int (*open)(struct store *store, const char *name, struct store **out, struct error *err);
};

/* What a back end may call. */

/* Gives it one reference. `live` is NULL unless for a snapshot. Finish it after a failure too. */
int store_init(struct store *store, const struct backend *backend, const char *path,
	       const struct store_options *options, struct store *live, struct error *err);
void store_finish(struct store *store);
/* Gives up the reference that a store has to one of its collections. */
void collection_drop_reference(struct collection *collection);

/* Both tell the watchers, so hold no lock that a call of theirs into the store would need. */
void store_tell_change(struct store *store, const struct change *change);
/* For a failure in the background. `collection` may be NULL. */
void store_tell_failure(struct store *store, const struct collection *collection,
			const struct error *err);

/* Whether a precondition holds. `attrs` is NULL if nothing is there; an entry's version is 0. */
bool precondition_holds(const struct precondition *condition, const struct attrs *attrs,
			uint64_t version);
#define fail_precondition(err) error_set(err, EAGAIN, "it was changed meanwhile")
/*
 * Replaces the hits of a vector search with their fusion with those of a keyword search, whose
 * words the list has. Each search should have asked for FUSION_DEPTH hits at least. It takes no
 * lock.
 */
#define FUSION_DEPTH 100
int hit_list_fuse(struct hit_list *list, const struct hit *keyword_hits, size_t keyword_count,
		  double weight, struct error *err);
/* The failures of a query whose vector does not fit, and of one whose `like` names no record. */
int query_check_dimension(const struct query *query, size_t dimension, struct error *err);
int query_fail_like(const struct query *query, struct error *err);
/* What the settings say of a collection that has no log. Its counts are left at 0. */
struct collection_info collection_info_of_settings(const struct settings *settings);
