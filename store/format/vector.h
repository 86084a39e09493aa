/* Reading vectors, in each of the ways that they can be written. */
#pragma once

#include "store/format/json/cursor.h"

/* Vectors of one dimension, end to end. Starts as {0}. */
struct vectors {
	struct buffer values;
	size_t dimension, count;
};

/* Adds an array of numbers, or a base64 string of little-endian float32. */
int vectors_read(struct vectors *vectors, struct cursor *cursor, struct error *err);
/* Adds a line of numbers with spaces or commas between them. 1, or 0 if it holds anything else. */
int vectors_read_line(struct vectors *vectors, struct span line, struct error *err);
/* Hands over the values, for the caller to free. NULL if there are none. */
float *vectors_release(struct vectors *vectors);
