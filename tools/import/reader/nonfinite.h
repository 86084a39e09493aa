/* NaN, Infinity and -Infinity, which JSON lacks and Python's json.dump writes all the same. */
#pragma once

#include "index/base/bytes.h"

bool is_nonfinite(struct span value);
/*
 * Sets `out` to the text with each of those words replaced by a number of the same length, so that
 * the grammar can check the rest, and place any mistake.
 */
int nonfinite_mask(struct span json, struct buffer *out, struct error *err);
