/*
 * The inner loops, once for each instruction set. Every set gives the same bits for the same
 * input, so an index answers alike on every processor.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * A code is a byte, kept as two nibbles in two planes: the high plane alone is a coarse code. Byte
 * i of a plane of n bytes has a nibble of code i in its low half, and of code n + i in its high.
 */
#define PLANE_BLOCK 16 /* n is a multiple of this */
#define COMPONENT_MAX 255
/* What unpacking takes from each code, because processors multiply unsigned by signed bytes. */
#define COMPONENT_CENTRE 128
/* Rounding errors are measured in this many parts of a code's step. */
#define ERROR_UNITS_PER_STEP 256
/* The keys that insert_key handles at once. */
#define KEY_BLOCK 8

struct extremes {
	float low, high;
};

/* Sums of the high nibbles, of the low ones, and of their products. */
struct nibble_sums {
	int32_t high, low, high_high, high_low, low_low;
};

/* Planes in some of the rows of an array. */
struct planes {
	const uint8_t *first; /* that of row 0 */
	size_t stride, size;
	const uint32_t *slots;
	size_t count;
};

struct kernels {
	const char *name;
	bool (*supported)(void);
	/* The dot product of unpacked codes with the nibbles of each plane. */
	void (*dot_planes)(const int8_t *components, const struct planes *planes, int32_t *dots);
	double (*dot)(const float *a, const float *b, size_t length);
	double (*squared_distance)(const float *a, const float *b, size_t length);
	/* One of the two is not finite if any value is not. */
	struct extremes (*extremes)(const float *values, size_t length);
	/* Rounds each value * factor - shift to a code, and returns the sum of squared errors. */
	int32_t (*quantise)(const float *values, size_t length, double factor, double shift,
			    uint8_t *components);
	/* Each plane has `size` bytes. */
	struct nibble_sums (*pack)(const uint8_t *components, size_t size, uint8_t *high,
				   uint8_t *low);
	void (*unpack)(const uint8_t *high, const uint8_t *low, size_t size, int8_t *components);
	/* Adds to `count` sorted keys. keys[-1] is -infinity; a block of +infinity follows them. */
	void (*insert_key)(double *keys, size_t count, double key);
};

extern const struct kernels kernels_portable, kernels_avx2, kernels_avx512, kernels_neon,
	kernels_neon_dot;

/* Those built for this architecture, best first, ending in NULL. */
extern const struct kernels *const kernels_built[];
/* The portable ones until simd_init. */
extern const struct kernels *kernels;
