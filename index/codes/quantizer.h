/*
 * The scalar quantizer, which turns a vector into a code.
 *
 * A quantized code has an 8-bit component for each value, spread over that vector's own range, and
 * records how far it is from the vector. It has two halves, which are kept in separate arrays. The
 * first holds the high nibbles, and alone gives a coarse estimate for half the memory traffic.
 *
 * For data that 8 bits cannot tell apart, the code is the float32 vector itself, all in the first
 * half. Nothing is trained: a code depends on its vector alone.
 */
#pragma once

#include "index/codes/distance.h"

#include <stdint.h>

#define QUANTIZER_MAX_DIMENSION 65536

/*
 * An estimate from the first half of a code, or from both. It also numbers the halves. Float32
 * codes give the same estimate at either precision.
 */
enum precision {
	PRECISION_COARSE,
	PRECISION_FINE,
	PRECISION_COUNT,
};

/* Points to one code, or to the first of an array of codes. */
struct vector_code {
	char *halves[PRECISION_COUNT];
};

struct quantizer {
	enum space space;
	bool is_float32;
	size_t dimension;
	size_t plane_size, half_sizes[PRECISION_COUNT];
	double root_dimension;
	/* how much of a rounding error may lie along any one direction */
	double likely_error_fraction;
};

/* Codes are float32 anyway if quantized ones would be no smaller. */
void quantizer_init(struct quantizer *quantizer, enum space space, size_t dimension,
		    bool is_float32);
/* EINVAL unless all the values are finite. */
int quantizer_check_finite(const float *values, size_t count, struct error *err);
/* Sets every byte of the code, whose halves must be aligned for a double. */
void quantizer_encode(const struct quantizer *quantizer, const float *vector,
		      struct vector_code code);

static inline size_t quantizer_code_size(const struct quantizer *quantizer)
{
	return quantizer->half_sizes[PRECISION_COARSE] + quantizer->half_sizes[PRECISION_FINE];
}

/* Lays out a code in quantizer_code_size bytes of memory. */
static inline struct vector_code quantizer_code_in(const struct quantizer *quantizer, char *memory)
{
	return (struct vector_code){{memory, memory + quantizer->half_sizes[PRECISION_COARSE]}};
}

/* One half of the code at `slot` in an array. */
static inline char *quantizer_code_half(const struct quantizer *quantizer,
					const struct vector_code *codes, enum precision precision,
					uint32_t slot)
{
	return codes->halves[precision] + slot * quantizer->half_sizes[precision];
}
