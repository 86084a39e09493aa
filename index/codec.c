#include "index/codec.h"

#include "index/kernels.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define CACHE_LINE 64
/* Bytes of rows to have on their way from memory while one is scored. */
#define FETCH_AHEAD 2048
/* In standard deviations. */
#define LIKELY_ERROR 3.5

/* Stands for the vector whose values are base + step * code; under cosine, one of length 1. */
struct narrow {
	double square; /* of its length */
	float base, step;
	float residual; /* in steps: no less than its distance from the true vector */
	int32_t sum;	/* of the codes */
	int8_t codes[];
};

void codec_init(struct codec *codec, enum space space, size_t dimension, bool wide)
{
	size_t blocks = (dimension + CODE_BLOCK - 1) / CODE_BLOCK;
	size_t narrow_size = sizeof(struct narrow) + blocks * CODE_BLOCK;
	size_t wide_size = dimension * sizeof(float);

	wide = wide || wide_size <= narrow_size;
	*codec = (struct codec){
		.space = space,
		.wide = wide,
		.dimension = dimension,
		.row_size = wide ? wide_size : narrow_size,
		.likely_share = fmin(1, LIKELY_ERROR / sqrt((double)dimension)),
	};
}

int codec_check(const float *values, size_t count, struct error *err)
{
	struct extremes range = kernels->extremes(values, count);

	if (count && !(isfinite(range.low) && isfinite(range.high)))
		return error_set(err, EINVAL, "a vector has a value that is not finite");
	return 0;
}

static size_t code_length(const struct codec *codec)
{
	return codec->row_size - sizeof(struct narrow);
}

static inline double narrow_dot(const struct codec *codec, const struct narrow *a,
				const struct narrow *b)
{
	double codes = kernels->dot_codes(a->codes, b->codes, code_length(codec));
	double a_sum = (double)a->step * a->sum;
	double a_total = a_sum + (double)a->base * (int)codec->dimension;

	return b->step * (a->step * codes + (double)a->base * b->sum) + b->base * a_total;
}

static void encode_narrow(const struct codec *codec, const float *vector, struct narrow *row)
{
	size_t dimension = codec->dimension;
	double factor = 1;

	memset(row, 0, codec->row_size);
	if (codec->space == SPACE_COSINE) {
		double square = kernels->dot(vector, vector, dimension);

		/* As if of length 1 and at right angles to everything, which gives distance 1. */
		if (square == 0) {
			row->square = 1;
			return;
		}
		factor = 1 / sqrt(square);
	}
	struct extremes range = kernels->extremes(vector, dimension);
	double low = range.low * factor, high = range.high * factor;

	row->base = (float)((low + high) / 2);
	/* The floors keep the step a normal float, and well above the rounding of doubles. */
	double reach =
		fmax(fmax(high - row->base, row->base - low), fabsf(row->base) * FLT_EPSILON);
	row->step = fmaxf((float)(reach / CODE_MAX), FLT_MIN);

	struct code_sums sums = kernels->quantise(vector, dimension, factor / row->step,
						  (double)row->base / row->step, row->codes);
	/* Each error was itself measured only to within half a part. */
	double parts = sqrt(sums.squared_errors) + 0.51 * sqrt((double)dimension);
	row->residual = (float)(parts / CODE_FINENESS);
	row->sum = sums.codes;
	row->square = fmax(narrow_dot(codec, row, row), 0);
}

void codec_encode(const struct codec *codec, const float *vector, void *row)
{
	if (codec->wide)
		memcpy(row, vector, codec->row_size);
	else
		encode_narrow(codec, vector, row);
}

static inline double estimate_rows(const struct codec *codec, const void *a, const void *b)
{
	if (codec->wide)
		return distance_unrounded(codec->space, a, b, codec->dimension);

	const struct narrow *x = a, *y = b;
	double dot = narrow_dot(codec, x, y);
	return codec->space == SPACE_IP ? -dot : x->square + y->square - 2 * dot;
}

double codec_estimate(const struct codec *codec, const void *a, const void *b)
{
	return estimate_rows(codec, a, b);
}

static inline void fetch_row(const char *row, size_t size)
{
	size = size < FETCH_AHEAD ? size : FETCH_AHEAD;
	for (size_t at = 0; at < size; at += CACHE_LINE)
		__builtin_prefetch(row + at);
	__builtin_prefetch(row + size - 1);
}

void codec_estimate_many(const struct codec *codec, const void *probe, const void *rows,
			 const uint32_t *picks, size_t count, double *estimates)
{
	const char *first = rows;
	size_t size = codec->row_size, ahead = FETCH_AHEAD / size + 1;

	for (size_t i = 0; i < ahead && i < count; i++)
		fetch_row(first + picks[i] * size, size);
	for (size_t i = 0; i < count; i++) {
		if (i + ahead < count)
			fetch_row(first + picks[i + ahead] * size, size);
		estimates[i] = estimate_rows(codec, probe, first + picks[i] * size);
	}
}

static double residual(const struct narrow *row)
{
	return (double)row->residual * row->step;
}

/* What the arithmetic of doubles, here and in the exact distance, may add to an estimate. */
static double arithmetic_error(const struct codec *codec, const struct narrow *a,
			       const struct narrow *b)
{
	double size =
		codec->space == SPACE_IP ? sqrt(a->square * b->square) : a->square + b->square;

	return size * 8 * DBL_EPSILON * (int)(codec->dimension + 64);
}

static double to_distance(const struct codec *codec, double estimate)
{
	if (codec->space == SPACE_IP)
		return 1 + estimate;
	return codec->space == SPACE_COSINE ? estimate / 2 : estimate;
}

/*
 * How far the residuals can move an estimate, by Cauchy-Schwarz: `linear` if they point the worst
 * way, and `square` more from themselves.
 */
struct drift {
	double linear, square;
};

static inline struct drift drift_of(const struct codec *codec, const struct narrow *a,
				    const struct narrow *b, double estimate)
{
	double ra = residual(a), rb = residual(b), slack = arithmetic_error(codec, a, b);

	if (codec->space == SPACE_IP)
		return (struct drift){ra * sqrt(b->square) + rb * sqrt(a->square), ra * rb + slack};
	return (struct drift){2 * (ra + rb) * sqrt(fabs(estimate) + slack),
			      (ra + rb) * (ra + rb) + slack};
}

struct bounds codec_bounds(const struct codec *codec, const void *a, const void *b, double estimate)
{
	if (codec->wide)
		return (struct bounds){estimate, estimate};

	struct drift drift = drift_of(codec, a, b, estimate);
	double most = drift.linear + drift.square;
	return (struct bounds){to_distance(codec, estimate - most),
			       to_distance(codec, estimate + most)};
}

double codec_likely_low(const struct codec *codec, const void *a, const void *b, double estimate)
{
	if (codec->wide)
		return estimate;

	struct drift drift = drift_of(codec, a, b, estimate);
	return to_distance(codec, estimate - codec->likely_share * drift.linear - drift.square);
}

double codec_noise(const struct codec *codec, const void *a, const void *b, double estimate)
{
	if (codec->wide)
		return 0;

	struct drift drift = drift_of(codec, a, b, estimate);
	return codec->likely_share * (drift.linear + drift.square);
}
