/*
 * The layout of a quantized code. Each half is a header and then a plane of nibbles: the high
 * nibbles in the coarse half, and the low ones in the fine half.
 */
#pragma once

#include "index/codes/quantizer.h"

/*
 * The code stands for the vector whose values are base + step * component. Under cosine, that is
 * the original scaled to length 1.
 */
struct code_header {
	/*
	 * The squared length. In the coarse half the squared residual is subtracted, which makes
	 * estimates unbiased.
	 */
	double square;
	float base, step;
	/*
	 * In steps: a bound on the distance to the true vector, or in the coarse half, to the fine
	 * one.
	 */
	float residual;
	int32_t sum; /* of the components */
};

/* A fine component is within this many steps of its value. */
#define MAX_ROUNDING_ERROR 0.51

static inline uint8_t *code_half_plane(char *half)
{
	return (uint8_t *)half + sizeof(struct code_header);
}
