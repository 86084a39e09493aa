/*
 * The scalar quantizer, which turns a vector into a code.
 *
 * A quantized code has an 8-bit component for each value, spread over that vector's own range, and
 * records how far it is from the vector. It has two halves, which are kept in separate arrays. The
 * first holds the high nibbles, and alone gives a coarse estimate for half the memory traffic.
 *
 * For data that 8 bits cannot tell apart, the code is the float32 vector itself, all in the first
 * half. A small code (rotated.h) has only a first half too. Nothing is trained: a code depends on
 * its vector alone.
 */
#pragma once

#include "index/codes/distance.h"

#include <stdint.h>

#define QUANTIZER_MAX_DIMENSION 65536
/* An error of up to this many standard deviations counts as likely. */
#define LIKELY_ERROR_DEVIATIONS 3.5

/*
 * An estimate from the first half of a code, or from both. It also numbers the halves. Codes
 * with one half give the same estimate at either precision.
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

/* A saved graph has these numbers. */
enum code_kind {
	CODE_8_BIT,
	CODE_FLOAT32,
	CODE_ROTATED,
	CODE_KINDS,
};

struct quantizer {
	enum space space;
	enum code_kind kind;
	unsigned bits; /* of each field of a small code */
	size_t dimension;
	size_t width; /* the components that a code has, with its padding */
	size_t plane_size, half_sizes[PRECISION_COUNT];
	double root_dimension, root_width;
	/* how much of a rounding error may lie along any one direction */
	double likely_error_fraction;
};

/*
 * Where the kind does not suit the dimension, it takes the next finer one. So does CODE_ROTATED
 * unless `bits` is 1, 2 or 4.
 */
void quantizer_init(struct quantizer *quantizer, enum space space, size_t dimension,
		    enum code_kind kind, unsigned bits);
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
