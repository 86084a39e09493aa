/* Turns a filter into one that Chroma takes. */
#pragma once

#include "store/format/filter/filter.h"

/*
 * Appends the members `where` and `where_document`, each with a comma after it, or less. They match
 * every record that the filter does, and may match others, so check what comes back.
 */
int where_from_filter(const struct filter *filter, struct buffer *out, struct error *err);
/* Whether Chroma lets metadata have a key, which is given as JSON. */
bool chroma_takes_key(struct span key);
