/*
 * Finds where each record's latest vector is, in the saved index or in the queue. Vectors are read
 * one at a time, and not kept.
 */
#pragma once

#include "store/format/record.h"
#include "tools/import/chroma/queue.h"

struct locator;

/* What was found wrong while loading. Its effect on each record shows in locator_read. */
struct vector_findings {
	struct error index; /* code 0 if the saved index is whole, or there should be none */
	uint64_t unapplied; /* writes in the queue that Chroma had not yet applied to its records */
};

/* Borrows the database and the collection. */
int locator_load(const struct chroma_database *database, const struct chroma_collection *collection,
		 const struct chroma_queue *queue, struct locator **out,
		 struct vector_findings *findings, struct error *err);
void locator_destroy(struct locator *locator);

/*
 * Gives the record its vector. `position` is that of its last write. EINVAL if the vector is lost.
 */
int locator_read(struct locator *locator, int64_t position, struct record *record,
		 struct error *err);
