/* Lays out the hits of a query for a terminal. */
#pragma once

#include "index/base/bytes.h"

/*
 * Appends an answer in `tsv` as aligned columns under headings. Columns that are empty throughout
 * are left out, and the text is cut to fit `width`. A name is never cut: it is there to be copied.
 */
void hit_table_render(struct buffer *out, struct span tsv, size_t width);
