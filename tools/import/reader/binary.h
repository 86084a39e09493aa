/* Numbers as files store them. */
#pragma once

#include "index/base/bytes.h"

struct float_type {
	size_t size; /* 2, 4 or 8 */
	bool big_endian;
};

#define FLOAT32_LITTLE ((struct float_type){4, false})

/* An unsigned integer of up to 8 bytes. */
uint64_t binary_unsigned(const void *data, size_t size, bool big_endian);
/* Converts `count` floats, `stride` bytes apart. Returns the index of the first that is not a
 * finite float32, or count. */
size_t binary_floats(const void *data, struct float_type type, size_t stride, float *out,
		     size_t count);
