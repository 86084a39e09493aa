/*
 * The inner loops, once for each instruction set. Every set gives the same bits for the same
 * input, so an index answers alike on every processor.
 */
#pragma once

#include "index/codes/layout.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * A component is a byte, kept as two nibbles in two planes. Byte i of a plane of n bytes has a
 * nibble of component i in its low four bits, and of component n + i in its high four.
 */
#define PLANE_BLOCK 16 /* n is a multiple of this */
#define COMPONENT_MAX 255
/*
 * A small code's plane has fields of 1, 2 or 4 bits. Each block of it holds a run of fields: the
 * first PLANE_BLOCK in the lowest bits of its bytes, the next in the bits above those, and so on.
 */
/*
 * Unpacking subtracts this from each component, because processors multiply unsigned by signed
 * bytes.
 */
#define COMPONENT_CENTRE 128
/* Rounding errors are measured in whole units, of which a step has this many. */
#define ERROR_UNITS_PER_STEP 256
/* The keys that merge_keys adds at once, and how many it may read beyond each end. */
#define KEY_BLOCK 4
#define KEY_PADDING 8
/* The most keys that are partitioned. */
#define MAX_PARTITIONED 2048
/* How many slots ahead a code is prefetched. That many take about as long as a read from memory. */
#define PREFETCH_DISTANCE 12
#define CACHE_LINE 64
/* A tile has a multiple of this many rows, and of this many columns. */
#define TILE_ROWS 4
#define TILE_COLUMNS 8
/* A nibble takes a byte in a tile, whose rows and columns are a multiple of this long. */
#define TILE_BLOCK 32

struct extremes {
	float low, high;
};

/* Sums of the high nibbles, of the low ones, and of their products. */
struct nibble_sums {
	int32_t high, low, high_high, high_low, low_low;
};

/* The most that an estimator gives a kernel at once. */
#define MAX_PLANES 64
/* Some kernels take this many at a time. */
#define GROUP_PLANES 4

/* The planes of the codes at `slots` in an array. Each code ends with its plane. */
struct planes {
	const uint8_t *first; /* the plane of slot 0 */
	size_t stride, size;
	const uint32_t *slots;
	size_t count;
	/* A kernel prefetches the codes from PREFETCH_DISTANCE up to this, which may be past count.
	 */
	size_t prefetch_end;
};

/* What an estimate needs of the 8-bit code that others are compared with; see estimator.h. */
struct own_numbers {
	double centre, step, total, square;
};

/* Vectors of nibbles, to be multiplied each with each. The columns lie end to end. */
struct tile {
	const uint8_t *const *rows;
	size_t row_count;
	const uint8_t *columns;
	size_t column_count, length;
};

struct tile_numbers {
	const double *bases, *steps, *totals, *squares;
};

struct kernels {
	const char *name;
	bool (*supported)(void);
	/* The dot product of unpacked components with the nibbles of each plane. */
	void (*dot_planes)(const int8_t *components, const struct planes *planes, int32_t *dots);
	/* The same with the fields of each plane. */
	void (*dot_fields)(const int8_t *components, const struct planes *planes, unsigned bits,
			   int32_t *dots);
	/*
	 * Turns the dot products with those planes into squared distances, or with `is_ip` into
	 * negated dot products of the vectors.
	 */
	void (*finish_estimates)(const struct own_numbers *own, bool is_ip,
				 const struct planes *planes, const int32_t *dots,
				 double *estimates);
	/* The dot product of each row with each column. Those of two rows are `stride` apart. */
	void (*dot_tile)(const struct tile *tile, int32_t *dots, size_t stride);
	/* Turns those of one row into squared distances; block.h says what the numbers are. */
	void (*finish_tile_row)(double base, double step, double sum, double square,
				const struct tile_numbers *columns, const int32_t *dots,
				size_t count, double *estimates);
	/* Lists the places of those of up to 256 values that are below the limit, and counts them.
	 */
	size_t (*find_below)(const double *values, size_t count, double limit, uint8_t *places);
	size_t (*count_below)(const double *values, size_t count, double limit);
	/* Moves the keys up to the pivot to the front, and counts them. Both parts keep their
	 * order. */
	size_t (*partition)(double *keys, size_t count, double pivot);
	/* Adds base + step * nibble to each sum. */
	void (*add_row)(double *sums, const uint8_t *nibbles, size_t length, double base,
			double step);
	double (*dot)(const float *a, const float *b, size_t length);
	double (*squared_length)(const float *a, size_t length);
	double (*squared_distance)(const float *a, const float *b, size_t length);
	/* The least and the greatest value. If any value is not finite, one of the two is not. */
	struct extremes (*extremes)(const float *values, size_t length);
	/*
	 * Rounds each value * factor - shift to a component, and returns the sum of squared errors.
	 */
	int32_t (*quantise)(const float *values, size_t length, double factor, double shift,
			    uint8_t *components);
	/* Splits components into two planes of `size` bytes each; unpack joins them again. */
	struct nibble_sums (*pack)(const uint8_t *components, size_t size, uint8_t *high,
				   uint8_t *low);
	void (*unpack)(const uint8_t *high, const uint8_t *low, size_t size, int8_t *components);
	/* Each puts a byte for each nibble or field of a plane, in their order. The second returns
	 * their sum. */
	void (*unpack_nibbles)(const uint8_t *plane, size_t size, uint8_t *nibbles);
	int32_t (*unpack_fields)(const uint8_t *plane, size_t size, unsigned bits, uint8_t *fields);
	/* Negates a fixed pseudo-random half of the values, another for each round. */
	void (*flip_signs)(float *values, size_t length, unsigned round);
	/*
	 * One stage of a Walsh-Hadamard transform, in the form that suits any even length: it
	 * interleaves the sums and the differences of the two halves.
	 */
	void (*butterflies)(const float *values, size_t half, float *out);
	/*
	 * Merges KEY_BLOCK sorted keys into `count` others, and returns the position of the least.
	 * The keys differ, but all except the first may be +infinity. KEY_PADDING of -infinity come
	 * before the others and as many of +infinity after them, which the merge keeps so. There
	 * must be room for two blocks more.
	 */
	size_t (*merge_keys)(double *keys, size_t count, const double *added);
};

extern const struct kernels kernels_portable, kernels_avx2, kernels_avx512, kernels_neon,
	kernels_neon_dot;

/* Those built for this architecture, best first, ending in NULL. */
extern const struct kernels *const kernels_built[];
/* The kernels in use, which are the portable ones until simd_init. */
extern const struct kernels *kernels;
