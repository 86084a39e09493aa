/* Turning vectors into rows. */
#include "index/codes/kernels.h"
#include "index/codes/layout.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* In standard deviations. */
#define LIKELY_ERROR 3.5

void codec_init(struct codec *codec, enum space space, size_t dimension, bool wide)
{
	size_t plane_size = ((dimension + 1) / 2 + PLANE_BLOCK - 1) / PLANE_BLOCK * PLANE_BLOCK;
	size_t half_size = sizeof(struct scale) + plane_size;
	size_t wide_size = dimension * sizeof(float);

	wide = wide || wide_size <= 2 * half_size;
	*codec = (struct codec){
		.space = space,
		.wide = wide,
		.dimension = dimension,
		.plane_size = plane_size,
		.half_sizes = {wide ? wide_size : half_size, wide ? 0 : half_size},
		.root_dimension = sqrt((double)dimension),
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

/* The sum of (base + step * code) squared, from the sums of the codes and of their squares. */
static double sum_squares(const struct codec *codec, double base, double step, double sum,
			  double squares)
{
	double total =
		base * (base * (double)codec->dimension + 2 * step * sum) + step * step * squares;

	return total > 0 ? total : 0;
}

static struct scale span_values(struct extremes range, double factor)
{
	double low = range.low * factor, high = range.high * factor;
	struct scale scale = {.base = (float)low};

	if (scale.base > low)
		scale.base = nextafterf(scale.base, -INFINITY);
	/* The floors keep the step a normal float, and well above the rounding of doubles. */
	double reach = fmax(high - scale.base, fabsf(scale.base) * (double)FLT_EPSILON);
	scale.step = fmaxf((float)(reach / CODE_MAX), FLT_MIN);
	return scale;
}

/* The mean of the low nibbles stands in for each of them. */
static struct scale coarsen(const struct codec *codec, const struct scale *fine,
			    const struct nibble_sums *sums)
{
	double mean_low = sums->low / (double)codec->dimension;
	struct scale coarse = {
		.base = (float)(fine->base + fine->step * mean_low),
		.step = 16 * fine->step,
		.sum = sums->high,
	};
	double lift = ((double)coarse.base - fine->base) / fine->step;

	coarse.residual =
		(float)(sqrt(sum_squares(codec, lift, -1, sums->low, sums->low_low)) / 16);
	double residual = (double)coarse.residual * coarse.step;
	coarse.square = sum_squares(codec, coarse.base, coarse.step, sums->high, sums->high_high) -
			residual * residual;
	return coarse;
}

static void encode_narrow(const struct codec *codec, const float *vector, double factor,
			  struct row row)
{
	size_t dimension = codec->dimension;
	struct scale fine = span_values(kernels->extremes(vector, dimension), factor);
	uint8_t codes[CODEC_MAX_DIMENSION];
	int32_t errors = kernels->quantise(vector, dimension, factor / fine.step,
					   (double)fine.base / fine.step, codes);

	memset(codes + dimension, 0, 2 * codec->plane_size - dimension);
	struct nibble_sums sums =
		kernels->pack(codes, codec->plane_size, half_plane(row.halves[GRAIN_COARSE]),
			      half_plane(row.halves[GRAIN_FINE]));
	double squares = 256.0 * sums.high_high + 32.0 * sums.high_low + sums.low_low;

	/* Each error was itself rounded, to a part of a step. */
	fine.residual =
		(float)((sqrt(errors) + MOST_ROUNDING * codec->root_dimension) / CODE_FINENESS);
	fine.sum = 16 * sums.high + sums.low;
	fine.square = sum_squares(codec, fine.base, fine.step, fine.sum, squares);
	*(struct scale *)row.halves[GRAIN_FINE] = fine;
	*(struct scale *)row.halves[GRAIN_COARSE] = coarsen(codec, &fine, &sums);
}

/* As if of length 1 and at right angles to everything, which gives a cosine distance of 1. */
static void encode_directionless(const struct codec *codec, struct row row)
{
	for (enum grain grain = 0; grain < GRAINS; grain++) {
		memset(row.halves[grain], 0, codec->half_sizes[grain]);
		((struct scale *)row.halves[grain])->square = 1;
	}
}

void codec_encode(const struct codec *codec, const float *vector, struct row row)
{
	if (codec->wide) {
		memcpy(row.halves[GRAIN_COARSE], vector, codec->half_sizes[GRAIN_COARSE]);
		return;
	}
	double square =
		codec->space == SPACE_COSINE ? kernels->dot(vector, vector, codec->dimension) : 1;
	if (square == 0)
		encode_directionless(codec, row);
	else
		encode_narrow(codec, vector, 1 / sqrt(square), row);
}
