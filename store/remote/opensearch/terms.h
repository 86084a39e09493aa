/*
 * Metadata as terms of one keyword field, and filters as queries on those. No key is ever a field
 * of the index, so keys need not agree on a type, and there may be any number of them.
 */
#pragma once

#include "store/records.h"

#include <inttypes.h>

/* Terms that are not of metadata, as JSON. */
#define TERM_NO_VECTOR "\"!no vector\""
#define TERM_BLANK "\"!blank\""
#define TERM_FINGERPRINT "\"!fingerprint %" PRIx64 "\""

/* Appends each term as a JSON string and a comma. */
int terms_render(struct span metadata, struct buffer *out, struct error *err);

/*
 * Appends a query for the records in a scope. Returns 1 if it matches just those, and 0 if it may
 * match others too, so that the caller must try the filter on each.
 */
int scope_render(struct record_scope scope, struct buffer *out, struct error *err);
