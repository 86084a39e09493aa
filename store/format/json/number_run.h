/*
 * The fast path through a vector: plain JSON numbers, each followed by a comma and perhaps a space.
 * Both functions start where a number may, and return where another may. They stop at anything
 * else, such as an exponent or a line break, and before the end, and leave that to the caller.
 */
#pragma once

#include <stddef.h>

const char *number_run_skip(const char *at, const char *end);
/* Adds the nearest float32 of each to `values`, while *count stays below `room`. */
const char *number_run_parse(const char *at, const char *end, float *values, size_t *count,
			     size_t room);
