/*
 * What was written to `query` by one open, to be read by another.
 *
 * A request remembers its writer's lineage: the thread, and its ancestors up to the session leader.
 * A reader walks up its own lineage. At the first process that has any, it takes the latest request
 * which that process wrote, or which came from descendants that have all exited without reading it.
 * Users never get each other's. The oldest are forgotten when there are too many.
 */
#pragma once

#include "fs/call.h"
#include "fs/process.h"
#include "store/live.h"

#define LINEAGE_MAX 32

struct pending {
	pthread_mutex_t lock; /* guards these two */
	struct batch *batch;
	struct error failure; /* one that the batch does not know of */

	/* Private. */
	atomic_uint refs;
	atomic_size_t memory;
	struct scope *scope;
	uid_t uid;
	struct process lineage[LINEAGE_MAX];
	size_t depth;
	bool was_read;
	struct pending *next;
};

struct requests *requests_create(void);
void requests_destroy(struct requests *requests);

/* Begins the caller's next request to the call's collection, and gives a reference to it. */
int requests_begin(struct call *call, struct pending **out);
/* Notes the size of its batch, for when no handle is left to count it. Hold its lock. */
void pending_note_size(struct pending *pending);
/* A reference to the request that the caller means, or NULL. */
struct pending *requests_find(struct call *call);
/* Accepts NULL. */
void pending_release(struct pending *pending);

/* Forgets the oldest while they hold too much. */
void requests_trim(struct requests *requests);
/* For a collection or a snapshot that was removed. */
void requests_drop(struct requests *requests, struct scope_id scope);
