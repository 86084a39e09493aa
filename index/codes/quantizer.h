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

#define CODEC_MAX_DIMENSION 65536

/* Wide rows give the same estimate for both. */
enum grain {
	GRAIN_COARSE,
	GRAIN_FINE,
	GRAINS,
};

/* Also stands for an array of rows, as its row 0. */
struct row {
	char *halves[GRAINS];
};

struct codec {
	enum space space;
	bool wide;
	size_t dimension;
	size_t plane_size, half_sizes[GRAINS];
	double root_dimension;
	double likely_share; /* of a rounding error, that may lie along any one direction */
};

/* A row made ready to be compared with those of an array. It borrows both. */
struct probe {
	const struct codec *codec;
	struct row rows, row;
	/* The vector is near centre + step * code; `total` is the sum of those values. */
	double centre, step, total, square, residual;
	_Alignas(64) int8_t codes[CODEC_MAX_DIMENSION];
};

struct bounds {
	double low, high;
};

/* Rows are wide anyway if narrow ones would be no smaller. */
void codec_init(struct codec *codec, enum space space, size_t dimension, bool wide);
/* EINVAL unless all the values are finite. */
int codec_check(const float *values, size_t count, struct error *err);
/* Sets every byte of the row, whose halves are aligned for a double. */
void codec_encode(const struct codec *codec, const float *vector, struct row row);

static inline size_t codec_row_size(const struct codec *codec)
{
	return codec->half_sizes[GRAIN_COARSE] + codec->half_sizes[GRAIN_FINE];
}

/* A row in codec_row_size bytes of memory. */
static inline struct row codec_row_in(const struct codec *codec, char *memory)
{
	return (struct row){{memory, memory + codec->half_sizes[GRAIN_COARSE]}};
}

static inline char *codec_half(const struct codec *codec, const struct row *rows, enum grain grain,
			       uint32_t pick)
{
	return rows->halves[grain] + pick * codec->half_sizes[grain];
}

void probe_init(struct probe *probe, const struct codec *codec, struct row rows, struct row row);
/* Starts to bring the rows that `picks` numbers from memory. */
void probe_fetch(const struct probe *probe, enum grain grain, const uint32_t *picks, size_t count);
/* For rows that are in cache or on their way. */
void probe_estimate(const struct probe *probe, enum grain grain, const uint32_t *picks,
		    size_t count, double *estimates);
/* The two together, each a little ahead of the other. */
void probe_score(const struct probe *probe, enum grain grain, const uint32_t *picks, size_t count,
		 double *estimates);

/* The unrounded distance between the two vectors is certain to be within these. */
struct bounds probe_bounds(const struct probe *probe, enum grain grain, uint32_t pick,
			   double estimate);
/* A closer lower bound from a fine estimate, which holds unless the rounding errors conspire. */
double probe_likely_low(const struct probe *probe, uint32_t pick, double estimate);
/* How far rounding may well have moved the estimate. */
double probe_noise(const struct probe *probe, enum grain grain, uint32_t pick, double estimate);
/* The estimate that a row as long as this one would get if it lay as near as can be. */
double probe_least_estimate(const struct probe *probe, uint32_t pick);
