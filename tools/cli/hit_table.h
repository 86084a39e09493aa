/* Lays out the hits of a query for a terminal. */
#pragma once

#include "index/base/bytes.h"

#include <jansson.h>

/*
 * Appends an array of hits as aligned columns under headings. Columns that are empty throughout are
 * left out, and the text and the metadata are cut to fit `width`. An id is never cut: it is there
 * to be copied.
 */
void hit_table_render(struct buffer *out, const json_t *hits, size_t width);
