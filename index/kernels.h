/*
 * The inner loops, once for each instruction set. Every set gives the same bits for the same
 * input, so an index answers alike on every processor.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The length of a run of codes is a multiple of this. */
#define CODE_BLOCK 16
/* Codes lie in -CODE_MAX to CODE_MAX, so a dot product of 65,536 of them fits 32 bits. */
#define CODE_MAX 127
/* Rounding errors are measured in this many parts of a code's step. */
#define CODE_FINENESS 256

struct extremes {
	float low, high;
};

struct code_sums {
	int32_t codes, squared_errors;
};

struct kernels {
	const char *name;
	bool (*supported)(void);
	int32_t (*dot_codes)(const int8_t *a, const int8_t *b, size_t length);
	double (*dot)(const float *a, const float *b, size_t length);
	double (*squared_distance)(const float *a, const float *b, size_t length);
	/* One of the two is not finite if any value is not. */
	struct extremes (*extremes)(const float *values, size_t length);
	/* Rounds each value * factor - shift, which must be within the range of a code. */
	struct code_sums (*quantise)(const float *values, size_t length, double factor,
				     double shift, int8_t *codes);
};

extern const struct kernels kernels_portable, kernels_avx2, kernels_avx512, kernels_neon,
	kernels_neon_dot;

/* Those built for this architecture, best first, ending in NULL. */
extern const struct kernels *const kernels_built[];
/* The portable ones until simd_init. */
extern const struct kernels *kernels;
