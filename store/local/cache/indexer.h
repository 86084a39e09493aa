/*
 * The thread that keeps indexes up to date: it loads those in the index queue, links what was
 * added to them, and saves and unloads them (residency.h). Snapshots share it.
 */
#pragma once

#include "store/local/cache/cache.h"

struct indexer;

int indexer_start(struct local_store *live, struct indexer **out, struct error *err);
/* Ends the thread, and saves every index. */
void indexer_stop(struct indexer *indexer);

/* Does the indexer's work on this thread, until the index is loaded and its backlog is at most
 * `backlog`. */
int indexer_help(struct local_collection *collection, size_t backlog, const struct cancel *cancel,
		 struct error *err);
/* Finishes the whole backlog, on every processor. */
int indexer_drain(struct local_collection *collection, const struct cancel *cancel,
		  struct error *err);

/* Throws the index and its file away, and builds both again. */
int indexer_rebuild(struct local_collection *collection, const struct cancel *cancel,
		    struct error *err);
