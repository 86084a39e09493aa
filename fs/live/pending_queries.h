/*
 * What was written to `query` by one open, to be read by another. A reader gets its own answer, or
 * EBUSY where several could be its own. Users never get each other's.
 *
 * A request remembers its writer's lineage: the thread, and its ancestors up to the session leader.
 * A reader walks up its own lineage, and stops at the first process that has a request. A process
 * has those that its threads wrote, and those that descendants left unread when they exited.
 * Within the process, a thread reads its own unread request, else the only unread one, else its own
 * last.
 *
 * Some callers cannot be told apart: all of a user's that /proc does not show, and the threads of a
 * process that passes one open file from thread to thread, as Node does. Such a group keeps only
 * its latest request, and counts those that are outstanding. Once two overlap, every read fails
 * until there have been as many reads as requests.
 */
#pragma once

#include "fs/callers/process.h"
#include "fs/inode/call.h"
#include "store/special.h"

#define LINEAGE_MAX 32

struct pending_query {
	pthread_mutex_t lock; /* guards these two */
	struct batch *batch;  /* may be NULL after a failure */
	struct error failure; /* one that the batch does not know of */
	atomic_bool was_read;

	/* Private, and guarded by the lock of the list. */
	atomic_uint refs;
	atomic_size_t memory;
	struct subtree *subtree;
	uid_t uid;
	pid_t opener;		/* the thread; never changes */
	pid_t opener_process;	/* its process, or 0 if that is not known; never changes */
	struct process process; /* whose it is now; id 0 for callers that are not known */
	struct process lineage[LINEAGE_MAX];
	size_t depth;
	struct process other_reader; /* a thread that read it, if that was not its writer */
	bool shares_work;	     /* one thread of its process has read another's request */
	bool write_failed;	     /* so its writer was told, and may never read */
	enum {
		CLAIM_CLEAR,
		CLAIM_DISPUTED, /* a read that may have been meant for it was refused */
		CLAIM_VOID,	/* and its process has asked again since */
	} claim;
	struct {
		bool active; /* it is the latest request of a group */
		bool overlapped;
		size_t outstanding;
	} group;
	time_t begun; /* on the monotonic clock */
	struct pending_query *next;
};

struct pending_queries *pending_queries_create(void);
void pending_queries_destroy(struct pending_queries *pending_queries);

/* Begins the caller's next request to the call's collection, and gives a reference to it. */
int pending_queries_begin(struct call *call, struct pending_query **out);
/* After each write to a request. Do not hold its lock. */
void pending_queries_note_write(struct call *call, struct pending_query *pending, bool failed);
/* Records its batch's memory, which is counted after its handle is closed. Hold its lock. */
void pending_query_note_size(struct pending_query *pending);
/* Gives a reference to the request that the caller means, or NULL if it has none. EBUSY. */
int pending_queries_find(struct call *call, struct pending_query **out);
/* Accepts NULL. */
void pending_query_release(struct pending_query *pending);

/* Drops the oldest while they hold too much. */
void pending_queries_trim(struct pending_queries *pending_queries);
/* For a collection or a snapshot that was removed. */
void pending_queries_drop(struct pending_queries *pending_queries, struct subtree_id subtree);
