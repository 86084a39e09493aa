/*
 * How many queries and writes a store, and each of its collections, has had since it was opened,
 * and how long they took. The record layer counts them, so every front end is covered. What is done
 * in a snapshot also counts for the live store.
 */
#pragma once

#include "store/store.h"

enum activity_kind {
	ACTIVITY_QUERY, /* an item is a search or a listing, and a call is a batch of them */
	ACTIVITY_WRITE, /* an item is a record that was put, moved or deleted; a call is a commit */
	ACTIVITY_KINDS,
};

#define LATENCY_BOUNDS 20
/* In seconds, rising. */
extern const double latency_bounds[LATENCY_BOUNDS];

/* Starts as zeros. Each member is right by itself, but they are not read as of one moment. */
struct activity {
	struct activity_counts {
		_Atomic uint64_t items, failed_calls;
		/* Of the calls that succeeded. The last bucket is for those past every bound. */
		_Atomic uint64_t calls_by_latency[LATENCY_BOUNDS + 1];
		_Atomic uint64_t nanoseconds, longest_nanoseconds;
	} of[ACTIVITY_KINDS];
	_Atomic uint64_t errors;
};

/* In all of these, `collection` is NULL for the store as a whole. */

const struct activity *activity_of(const struct store *store, const struct collection *collection);

/* For the record layer: counts a call that began at time_elapsed() `started`. Returns rc. */
int activity_count_call(struct store *store, struct collection *collection, enum activity_kind kind,
			uint64_t items, double started, int rc);
/* For the record layer: counts a query or a write that failed before it reached the back end. */
void activity_count_failure(struct store *store, struct collection *collection,
			    enum activity_kind kind);
/*
 * For a front end: counts a failure that it reports to a user, whether that came from the store or
 * from a request that never got there.
 */
void activity_count_error(struct store *store, struct collection *collection);
