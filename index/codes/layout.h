/* Each half of a narrow row is a scale and then a plane: the coarse and high, the fine and low. */
#pragma once

#include "index/codes/quantizer.h"

/* Stands for the vector whose values are base + step * code; under cosine, one of length 1. */
struct code_header {
	/* Of its length. The coarse one is less its squared residual, which unbiases estimates. */
	double square;
	float base, step;
	/* In steps: how far it is from the true vector at most, or if coarse, from the fine one. */
	float residual;
	int32_t sum; /* of the codes */
};

/* A fine code is within this many steps of its value. */
#define MAX_ROUNDING_ERROR 0.51

static inline uint8_t *code_half_plane(char *half)
{
	return (uint8_t *)half + sizeof(struct code_header);
}
