/*
 * Small codes, of 1, 2 or 4 bits a dimension. A fixed random rotation makes any vector's values
 * look like samples of one normal distribution, so that a few fixed levels suit them all. The
 * estimates are those of RaBitQ (Gao and Long, 2024). quantizer.c and estimator.c call these for
 * codes of the kind CODE_ROTATED.
 */
#pragma once

#include "index/codes/estimator.h"
#include "index/codes/kernels.h"

/* A shorter vector saves little memory, and a longer one's rotation would not fit the stack. */
#define ROTATED_MIN_DIMENSION 64
#define ROTATED_MAX_DIMENSION 16384

/* A code is this header and then its fields, laid out as kernels.h says. */
struct rotated_header {
	/* The length over the root of the dimension, which cannot overflow. */
	float magnitude;
	uint16_t cosine;      /* between the rotated vector and its levels, in 65535ths */
	uint16_t level_scale; /* the root mean square of the levels, in 4096ths */
};

/* A field stands for one of the odd numbers from -top to top, its level. */
static inline int rotated_top_level(const struct quantizer *quantizer)
{
	return (1 << quantizer->bits) - 1;
}

void rotated_encode(const struct quantizer *quantizer, const float *vector, char *code);
/* The length of the code's vector, and what each of its levels is multiplied by to have that. */
double rotated_length(const struct quantizer *quantizer, const struct rotated_header *header);
double rotated_step(const struct quantizer *quantizer, const struct rotated_header *header);

/* Sets up the estimator from a query's vector, or if that is NULL, from its code. */
void rotated_init_estimator(struct estimator *estimator, const float *vector);
/* Of up to MAX_PLANES codes. It sets the planes' `first`. */
void rotated_estimate(const struct estimator *estimator, struct planes *planes, double *estimates);
/* The standard deviation of an estimate's error, and a bound on it, in the estimate's units. */
double rotated_deviation(const struct estimator *estimator, uint32_t slot, double estimate);
double rotated_greatest_error(const struct estimator *estimator, uint32_t slot);
