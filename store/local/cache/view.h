/* A consistent view of a collection's tables and its full cache, which keeps its writers out. */
#pragma once

#include "store/local/cache/cache.h"
#include "store/local/sql/records.h"

/* Starts as {0}. */
struct view {
	struct local_collection *collection; /* NULL unless the view is open */
	struct search_cache *cache;
	struct reader reader;
	double opened, reader_opened;
	unsigned fetches;
	float *vector; /* where the source puts what it fetches */
	struct prefetched *prefetched;
};

/* Loads the cache if need be, with `parts`, a set of enum cache_part. */
int view_open(struct view *view, struct local_collection *collection, unsigned parts,
	      const struct cancel *cancel, struct error *err);
void view_finish(struct view *view);

/*
 * Long work calls this now and then, so that writers and erasure can run. Returns 1 if it let
 * them, after which any row may have changed. Fails with ESTALE if the cache was replaced.
 */
int view_pause(struct view *view, const struct cancel *cancel, struct error *err);

/* The two halves of a pause, for work that needs nothing of the view meanwhile. */
void view_leave(struct view *view);
int view_return(struct view *view, struct local_collection *collection, const struct cancel *cancel,
		struct error *err);

/*
 * An open reader holds up erasure. The collection's lock alone keeps its rows from changing, so
 * long work under the lock can do without the reader for a time, or exchange it for a new one.
 */
void view_close_reader(struct view *view);
int view_renew_reader(struct view *view, struct error *err);

/* A reference to a result of the cache's memo, if nothing was written since it was made; or NULL.
 */
struct memo_result *view_recall(struct view *view, struct memo_key key);
/* Keeps a result that is true of the view as it is now. */
void view_remember(struct view *view, struct memo_key key, struct memo_result *result);

/* The exact vectors and the order of ids, for as long as the view is open. */
struct vector_source view_source(struct view *view);
