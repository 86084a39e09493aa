/*
 * Remembers which text the vectors of lately removed and replaced records belonged to.
 *
 * `mv` from another file system removes a record before it writes the edited copy, so by then only
 * this can tell that the copy's vectors are stale. It holds hashes, in memory alone, for about the
 * last 50,000 records of the store. Every call is thread-safe.
 */
#pragma once

#include "store/records.h"

enum vector_origin {
	ORIGIN_UNKNOWN,
	ORIGIN_THIS_TEXT,
	ORIGIN_OTHER_TEXT,
};

struct past_vectors;

int past_vectors_create(struct past_vectors **out, struct error *err);
void past_vectors_destroy(struct past_vectors *past);

/* Vectors that vecfs made are remembered for their whole collection, and others for their id. */
void past_vectors_add(struct collection *collection, const struct stored_record *stored);
/* Looks among those remembered for `id`, or if that is absent, for the whole collection. */
enum vector_origin past_vectors_find(struct collection *collection, struct span id,
				     const struct record *record);
