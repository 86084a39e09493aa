/*
 * The quantiser: it turns a vector into a row, and estimates distances between rows.
 *
 * A narrow row has a byte for each value, spread over that vector's own range, and knows how far
 * it is from the vector. It has two halves, which are kept in separate arrays: the first holds the
 * high nibbles, and alone gives a coarse estimate for half the memory traffic. A wide row is the
 * float32 vector, all in its first half, for data that bytes would blur.
 * Nothing is learned: a row depends on its vector alone.
 *
 * An estimate orders as the distance does, but has its own units; the bounds are true distances.
 */
#pragma once

#include "index/codes/distance.h"

#include <stdint.h>

#define QUANTIZER_MAX_DIMENSION 65536

/* Wide rows give the same estimate for both. */
enum precision {
	PRECISION_COARSE,
	PRECISION_FINE,
	PRECISION_COUNT,
};

/* Also stands for an array of rows, as its row 0. */
struct vector_code {
	char *halves[PRECISION_COUNT];
};

struct quantizer {
	enum space space;
	bool is_float32;
	size_t dimension;
	size_t plane_size, half_sizes[PRECISION_COUNT];
	double root_dimension;
	double likely_error_fraction; /* of a rounding error, that may lie along any one direction
				       */
};

/* A row made ready to be compared with those of an array. It borrows both. */
struct estimator {
	const struct quantizer *quantizer;
	struct vector_code codes, code;
	/* The vector is near centre + step * code; `total` is the sum of those values. */
	double centre, step, total, square, residual;
	_Alignas(64) int8_t components[QUANTIZER_MAX_DIMENSION];
};

struct distance_bounds {
	double low, high;
};

/* Rows are wide anyway if narrow ones would be no smaller. */
void quantizer_init(struct quantizer *quantizer, enum space space, size_t dimension,
		    bool is_float32);
/* EINVAL unless all the values are finite. */
int quantizer_check_finite(const float *values, size_t count, struct error *err);
/* Sets every byte of the row, whose halves are aligned for a double. */
void quantizer_encode(const struct quantizer *quantizer, const float *vector,
		      struct vector_code code);

static inline size_t quantizer_code_size(const struct quantizer *quantizer)
{
	return quantizer->half_sizes[PRECISION_COARSE] + quantizer->half_sizes[PRECISION_FINE];
}

/* A row in quantizer_code_size bytes of memory. */
static inline struct vector_code quantizer_code_in(const struct quantizer *quantizer, char *memory)
{
	return (struct vector_code){{memory, memory + quantizer->half_sizes[PRECISION_COARSE]}};
}

static inline char *quantizer_code_half(const struct quantizer *quantizer,
					const struct vector_code *codes, enum precision precision,
					uint32_t slot)
{
	return codes->halves[precision] + slot * quantizer->half_sizes[precision];
}

void estimator_init(struct estimator *estimator, const struct quantizer *quantizer,
		    struct vector_code codes, struct vector_code code);
/* Starts to bring the rows that `picks` numbers from memory. */
void estimator_prefetch(const struct estimator *estimator, enum precision precision,
			const uint32_t *slots, size_t count);
/* For rows that are in cache or on their way. */
void estimator_estimate(const struct estimator *estimator, enum precision precision,
			const uint32_t *slots, size_t count, double *estimates);
/* The two together, each a little ahead of the other. */
void estimator_prefetch_and_estimate(const struct estimator *estimator, enum precision precision,
				     const uint32_t *slots, size_t count, double *estimates);

/* The unrounded distance between the two vectors is certain to be within these. */
struct distance_bounds estimator_bounds(const struct estimator *estimator, enum precision precision,
					uint32_t slot, double estimate);
/* A closer lower bound from a fine estimate, which holds unless the rounding errors conspire. */
double estimator_likely_lower_bound(const struct estimator *estimator, uint32_t slot,
				    double estimate);
/* How far rounding may well have moved the estimate. */
double estimator_likely_error(const struct estimator *estimator, enum precision precision,
			      uint32_t slot, double estimate);
/* The estimate that a row as long as this one would get if it lay as near as can be. */
double estimator_best_possible(const struct estimator *estimator, uint32_t slot);
