/*
 * The quantiser: it turns a vector into a row, and estimates distances between rows.
 *
 * A narrow row has a byte for each value, spread over that vector's own range, and knows how far
 * it is from the vector. A wide row is the float32 vector, for data that bytes would blur. Nothing
 * is learned: a row depends on its vector alone.
 *
 * An estimate orders as the distance does, but has its own units; the bounds are true distances.
 */
#pragma once

#include "index/distance.h"

#include <stdint.h>

struct codec {
	enum space space;
	bool wide;
	size_t dimension;
	size_t row_size;
	double likely_share; /* of a rounding error, that may lie along any one direction */
};

struct bounds {
	double low, high;
};

/* Rows are wide anyway if narrow ones would be no smaller. */
void codec_init(struct codec *codec, enum space space, size_t dimension, bool wide);
/* EINVAL unless all the values are finite. */
int codec_check(const float *values, size_t count, struct error *err);
/* Sets every byte of the row, which is aligned for a double. */
void codec_encode(const struct codec *codec, const float *vector, void *row);

double codec_estimate(const struct codec *codec, const void *a, const void *b);
/* From `probe` to each of the rows that `picks` numbers, fetching ahead. */
void codec_estimate_many(const struct codec *codec, const void *probe, const void *rows,
			 const uint32_t *picks, size_t count, double *estimates);

/* The unrounded distance between the two vectors is certain to be within these. */
struct bounds codec_bounds(const struct codec *codec, const void *a, const void *b,
			   double estimate);
/* A closer lower bound, which holds unless the rounding errors conspire. */
double codec_likely_low(const struct codec *codec, const void *a, const void *b, double estimate);
/* How far rounding may well have moved the estimate. */
double codec_noise(const struct codec *codec, const void *a, const void *b, double estimate);
