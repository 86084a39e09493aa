/*
 * Encoding a vector. Each header's residual must be an upper bound, since the exact scan relies on
 * it.
 */
#include "index/codes/kernels.h"
#include "index/codes/layout.h"
#include "index/codes/rotated.h"

#include <assert.h>
#include <float.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

void quantizer_init(struct quantizer *quantizer, enum space space, size_t dimension,
		    enum code_kind kind, unsigned bits)
{
	assert(dimension <= QUANTIZER_MAX_DIMENSION);
	bool is_small = kind == CODE_ROTATED && (bits == 1 || bits == 2 || bits == 4) &&
			dimension >= ROTATED_MIN_DIMENSION && dimension <= ROTATED_MAX_DIMENSION;
	size_t per_byte = is_small ? 8 / bits : 2;
	size_t plane_size = roundup(howmany(dimension, per_byte), PLANE_BLOCK);
	size_t half_size = sizeof(struct code_header) + plane_size;

	*quantizer = (struct quantizer){
		.space = space,
		.kind = CODE_8_BIT,
		.dimension = dimension,
		.width = plane_size * per_byte,
		.plane_size = plane_size,
		.half_sizes = {half_size, half_size},
		.root_dimension = sqrt((double)dimension),
		.root_width = sqrt((double)(plane_size * per_byte)),
		.likely_error_fraction = fmin(1, LIKELY_ERROR_DEVIATIONS / sqrt((double)dimension)),
	};
	if (is_small) {
		quantizer->kind = CODE_ROTATED;
		quantizer->bits = bits;
		quantizer->half_sizes[PRECISION_COARSE] =
			sizeof(struct rotated_header) + plane_size;
		quantizer->half_sizes[PRECISION_FINE] = 0;
	} else if (kind == CODE_FLOAT32 || dimension * sizeof(float) <= 2 * half_size) {
		quantizer->kind = CODE_FLOAT32;
		quantizer->half_sizes[PRECISION_COARSE] = dimension * sizeof(float);
		quantizer->half_sizes[PRECISION_FINE] = 0;
	}
}

int quantizer_check_finite(const float *values, size_t count, struct error *err)
{
	struct extremes range = kernels->extremes(values, count);

	if (count && !(isfinite(range.low) && isfinite(range.high)))
		return error_set(err, EINVAL, "a vector has a value that is not finite");
	return 0;
}

/*
 * The sum of (base + step * component) squared, from the sums of the components and of their
 * squares.
 */
static double sum_squares(const struct quantizer *quantizer, double base, double step, double sum,
			  double squares)
{
	double total = base * (base * (double)quantizer->dimension + 2 * step * sum) +
		       step * step * squares;

	return total > 0 ? total : 0;
}

/* Chooses the base and the step that cover the values, once they are multiplied by `factor`. */
static struct code_header header_for_range(struct extremes range, double factor)
{
	double low = range.low * factor, high = range.high * factor;
	struct code_header header = {.base = (float)low};

	if (header.base > low)
		header.base = nextafterf(header.base, -INFINITY);
	/*
	 * The two minimums keep the step a normal float, and well above the rounding error of
	 * doubles.
	 */
	double span = fmax(high - header.base, fabsf(header.base) * (double)FLT_EPSILON);
	header.step = fmaxf((float)(span / COMPONENT_MAX), FLT_MIN);
	return header;
}

/* The coarse half has only the high nibbles, so it takes each low nibble to be their mean. */
static struct code_header make_coarse_header(const struct quantizer *quantizer,
					     const struct code_header *fine,
					     const struct nibble_sums *sums)
{
	double mean_low = sums->low / (double)quantizer->dimension;
	struct code_header coarse = {
		.base = (float)(fine->base + fine->step * mean_low),
		.step = 16 * fine->step,
		.sum = sums->high,
	};
	double base_shift = ((double)coarse.base - fine->base) / fine->step;

	coarse.residual =
		(float)(sqrt(sum_squares(quantizer, base_shift, -1, sums->low, sums->low_low)) /
			16);
	double residual = (double)coarse.residual * coarse.step;
	coarse.square =
		sum_squares(quantizer, coarse.base, coarse.step, sums->high, sums->high_high) -
		residual * residual;
	return coarse;
}

static void encode_quantized(const struct quantizer *quantizer, const float *vector, double factor,
			     struct vector_code code)
{
	size_t dimension = quantizer->dimension;
	struct code_header fine = header_for_range(kernels->extremes(vector, dimension), factor);
	uint8_t components[QUANTIZER_MAX_DIMENSION];
	int32_t errors = kernels->quantise(vector, dimension, factor / fine.step,
					   (double)fine.base / fine.step, components);

	memset(components + dimension, 0, 2 * quantizer->plane_size - dimension);
	struct nibble_sums sums = kernels->pack(components, quantizer->plane_size,
						code_half_plane(code.halves[PRECISION_COARSE]),
						code_half_plane(code.halves[PRECISION_FINE]));
	double squares = 256.0 * sums.high_high + 32.0 * sums.high_low + sums.low_low;

	/* Each error was itself rounded to a whole unit, which the second term allows for. */
	fine.residual = (float)((sqrt(errors) + MAX_ROUNDING_ERROR * quantizer->root_dimension) /
				ERROR_UNITS_PER_STEP);
	fine.sum = 16 * sums.high + sums.low;
	fine.square = sum_squares(quantizer, fine.base, fine.step, fine.sum, squares);
	*(struct code_header *)code.halves[PRECISION_FINE] = fine;
	*(struct code_header *)code.halves[PRECISION_COARSE] =
		make_coarse_header(quantizer, &fine, &sums);
}

/*
 * A zero vector is encoded as if it had length 1 and were at right angles to every other, which
 * gives a cosine distance of 1.
 */
static void encode_zero_under_cosine(const struct quantizer *quantizer, struct vector_code code)
{
	for (enum precision precision = 0; precision < PRECISION_COUNT; precision++) {
		memset(code.halves[precision], 0, quantizer->half_sizes[precision]);
		((struct code_header *)code.halves[precision])->square = 1;
	}
}

void quantizer_encode(const struct quantizer *quantizer, const float *vector,
		      struct vector_code code)
{
	if (quantizer->kind == CODE_ROTATED) {
		rotated_encode(quantizer, vector, code.halves[PRECISION_COARSE]);
		return;
	}
	if (quantizer->kind == CODE_FLOAT32) {
		memcpy(code.halves[PRECISION_COARSE], vector,
		       quantizer->half_sizes[PRECISION_COARSE]);
		return;
	}
	double square = quantizer->space == SPACE_COSINE
				? kernels->squared_length(vector, quantizer->dimension)
				: 1;
	if (square == 0)
		encode_zero_under_cosine(quantizer, code);
	else
		encode_quantized(quantizer, vector, 1 / sqrt(square), code);
}
