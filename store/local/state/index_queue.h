/* The collections whose indexes have work for the indexer thread. Snapshots share the queue. */
#pragma once

#include "store/local/state/state.h"
#include "store/local/state/worker.h"

struct index_queue {
	struct worker worker; /* the indexer thread; its lock guards the rest */
	struct local_collection *first, *last;
	bool needs_waking; /* the thread will not look again soon by itself */
};

/* Asks for the collection's index to be loaded and brought up to date. */
void index_queue_add(struct local_collection *collection);
/*
 * Returns the first collection with a reference, or NULL. Unless the caller `looks_again_soon`, the
 * next addition to an empty queue wakes it.
 */
struct local_collection *index_queue_take(struct index_queue *queue, bool looks_again_soon);
