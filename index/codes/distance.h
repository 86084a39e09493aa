/* Exact distances between float32 vectors. */
#pragma once

#include "index/base/error.h"

#include <stddef.h>

enum space {
	SPACE_L2,
	SPACE_IP,
	SPACE_COSINE,
};

/*
 * Picks the kernels: those named by VECFS_SIMD, or else the best that the processor has. EINVAL
 * if the name is unknown or the processor lacks it. Call it before starting threads.
 */
int simd_init(struct error *err);
const char *simd_name(void);

/*
 * Always finite. The result is a float32 value unless it is too large for one. The vectors need
 * no alignment beyond a float's.
 */
double distance_exact(enum space space, const float *a, const float *b, size_t dimension);

/* The two steps of distance_exact. Rounding keeps order, so it may be applied to a bound. */
double distance_unrounded(enum space space, const float *a, const float *b, size_t dimension);
double distance_round(double distance);

/* A vector from which several distances are measured. */
struct distance_origin {
	enum space space;
	const float *vector;
	size_t dimension;
	double square; /* its squared length, under cosine */
};

struct distance_origin distance_origin_at(enum space space, const float *vector, size_t dimension);
/* As distance_unrounded. */
double distance_from(const struct distance_origin *from, const float *to);
