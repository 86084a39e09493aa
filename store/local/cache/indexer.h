/*
 * The thread that keeps indexes up to date: it loads those that were written to, links what was
 * added, and reviews their residency. Snapshots share it.
 */
#pragma once

#include "store/local/cache/cache.h"

struct indexer;

int indexer_start(struct store *live, struct indexer **out, struct error *err);
/* Ends the thread, and saves every index. */
void indexer_stop(struct indexer *indexer);

/* Asks for the collection's index to be loaded and brought up to date. */
void indexer_wake(struct collection *collection);

/* Lends this thread until the index is loaded and its backlog is at most `backlog`. */
int indexer_help(struct collection *collection, size_t backlog, const struct cancel *cancel,
		 struct error *err);
/* Finishes the whole backlog, on every processor. */
int indexer_drain(struct collection *collection, const struct cancel *cancel, struct error *err);
