/*
 * Groups the rows of Chroma's write queue by collection. All collections share that table, and it
 * has no index by collection.
 */
#pragma once

#include "tools/import/chroma/catalogue.h"

struct queue_row {
	uint64_t collection; /* a hash of its UUID */
	int64_t position;
};

struct chroma_queue {
	struct buffer rows; /* by collection, and then by position */
};

/* After EIO the queue holds the rows before the damage. */
int chroma_queue_load(struct chroma_queue *queue, const struct chroma_database *database,
		      struct error *err);
void chroma_queue_finish(struct chroma_queue *queue);
/* Returns the first of a collection's *count rows. */
const struct queue_row *chroma_queue_rows(const struct chroma_queue *queue, const char *collection,
					  size_t *count);
