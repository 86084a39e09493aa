/*
 * Distances are estimated from the integer dot product of two codes' components, and their headers.
 */
#include "index/codes/estimator.h"

#include "index/codes/kernels.h"
#include "index/codes/layout.h"
#include "index/codes/rotated.h"

#include <float.h>
#include <math.h>
#include <sys/param.h>

/* The processor prefetches the rest of a longer code by itself. */
#define MAX_PREFETCH_BYTES 2048

static inline const void *half_at(const struct estimator *estimator, enum precision precision,
				  uint32_t slot)
{
	return quantizer_code_half(estimator->quantizer, &estimator->codes, precision, slot);
}

/* `centre` has been subtracted from each of the components. */
static void describe_components(struct estimator *estimator, const struct code_header *header,
				int centre)
{
	estimator->step = header->step;
	estimator->centre = header->base + centre * estimator->step;
	estimator->total = (double)header->base * (int)estimator->quantizer->dimension +
			   estimator->step * header->sum;
	estimator->square = header->square;
	estimator->residual = header->residual * estimator->step;
}

void estimator_init_query(struct estimator *estimator, const struct quantizer *quantizer,
			  struct vector_code codes, struct vector_code code, const float *vector)
{
	estimator->quantizer = quantizer;
	estimator->codes = codes;
	estimator->code = code;
	if (quantizer->kind == CODE_ROTATED)
		rotated_init_estimator(estimator, vector);
	if (quantizer->kind != CODE_8_BIT)
		return;

	describe_components(estimator, (const struct code_header *)code.halves[PRECISION_FINE],
			    COMPONENT_CENTRE);
	kernels->unpack(code_half_plane(code.halves[PRECISION_COARSE]),
			code_half_plane(code.halves[PRECISION_FINE]), quantizer->plane_size,
			estimator->components);
}

void estimator_init_at(struct estimator *estimator, const struct quantizer *quantizer,
		       struct vector_code codes, uint32_t slot, enum precision precision)
{
	char *coarse = quantizer_code_half(quantizer, &codes, PRECISION_COARSE, slot);
	struct vector_code code = {
		{coarse, quantizer_code_half(quantizer, &codes, PRECISION_FINE, slot)}};

	if (precision == PRECISION_FINE || quantizer->kind != CODE_8_BIT) {
		estimator_init_query(estimator, quantizer, codes, code, NULL);
		return;
	}
	const struct code_header *header = (const struct code_header *)coarse;

	estimator->quantizer = quantizer;
	estimator->codes = codes;
	estimator->code = code;
	describe_components(estimator, header, 0);
	kernels->unpack_nibbles(code_half_plane(coarse), quantizer->plane_size,
				(uint8_t *)estimator->components);
}

/* Always inline: compiled alone, it seems to have no effect, and the calls are dropped. */
__attribute__((always_inline)) static inline void prefetch_halves(const struct estimator *estimator,
								  enum precision precision,
								  const uint32_t *slots,
								  size_t count)
{
	size_t size = estimator->quantizer->half_sizes[precision];

	size = size < MAX_PREFETCH_BYTES ? size : MAX_PREFETCH_BYTES;
	for (size_t i = 0; i < count; i++) {
		const char *half = half_at(estimator, precision, slots[i]);

		for (size_t at = 0; at < size; at += CACHE_LINE)
			__builtin_prefetch(half + at);
		__builtin_prefetch(half + size - 1);
	}
}

void estimator_prefetch(const struct estimator *estimator, enum precision precision,
			const uint32_t *slots, size_t count)
{
	prefetch_halves(estimator, PRECISION_COARSE, slots, count);
	if (precision == PRECISION_FINE && estimator->quantizer->kind == CODE_8_BIT)
		prefetch_halves(estimator, PRECISION_FINE, slots, count);
}

static void estimate_quantized(const struct estimator *estimator, enum precision precision,
			       struct planes *planes, double *estimates)
{
	struct own_numbers own = {estimator->centre, estimator->step, estimator->total,
				  estimator->square};
	int32_t dots[MAX_PLANES], low[MAX_PLANES];

	planes->first = code_half_plane(estimator->codes.halves[PRECISION_COARSE]);
	kernels->dot_planes(estimator->components, planes, dots);
	if (precision == PRECISION_FINE) {
		planes->first = code_half_plane(estimator->codes.halves[PRECISION_FINE]);
		kernels->dot_planes(estimator->components, planes, low);
		for (size_t i = 0; i < planes->count; i++)
			dots[i] = 16 * dots[i] + low[i];
	}
	kernels->finish_estimates(&own, estimator->quantizer->space == SPACE_IP, planes, dots,
				  estimates);
}

static void estimate_float32(const struct estimator *estimator, const struct planes *planes,
			     double *estimates)
{
	struct distance_origin origin =
		distance_origin_at(estimator->quantizer->space,
				   (const float *)estimator->code.halves[PRECISION_COARSE],
				   estimator->quantizer->dimension);

	for (size_t i = 0; i < planes->count; i++) {
		if (i + PREFETCH_DISTANCE < planes->prefetch_end)
			prefetch_halves(estimator, PRECISION_COARSE,
					planes->slots + i + PREFETCH_DISTANCE, 1);
		estimates[i] = distance_from(
			&origin, half_at(estimator, PRECISION_COARSE, planes->slots[i]));
	}
}

void estimator_estimate_queued(const struct estimator *estimator, enum precision precision,
			       const uint32_t *slots, size_t count, size_t queued,
			       double *estimates)
{
	const struct quantizer *quantizer = estimator->quantizer;

	for (size_t at = 0; at < count; at += MAX_PLANES) {
		struct planes planes = {.stride = quantizer->half_sizes[PRECISION_COARSE],
					.size = quantizer->plane_size,
					.slots = slots + at,
					.count = MIN(count - at, MAX_PLANES),
					.prefetch_end = MAX(queued, at) - at};

		if (quantizer->kind == CODE_8_BIT)
			estimate_quantized(estimator, precision, &planes, estimates + at);
		else if (quantizer->kind == CODE_ROTATED)
			rotated_estimate(estimator, &planes, estimates + at);
		else
			estimate_float32(estimator, &planes, estimates + at);
	}
}

void estimator_prefetch_and_estimate(const struct estimator *estimator, enum precision precision,
				     const uint32_t *slots, size_t count, double *estimates)
{
	estimator_prefetch(estimator, precision, slots, MIN(count, PREFETCH_DISTANCE));
	estimator_estimate_queued(estimator, precision, slots, count, count, estimates);
}

/* Converts from an estimate's units to those of the space's distance. */
static double to_distance(const struct estimator *estimator, double estimate)
{
	if (estimator->quantizer->space == SPACE_IP)
		return 1 + estimate;
	return estimator->quantizer->space == SPACE_COSINE ? estimate / 2 : estimate;
}

/*
 * How far the two residuals can move an estimate, by Cauchy-Schwarz. `linear` is their effect if
 * they point the worst way. `square` is their product, and the rounding error of doubles.
 */
struct error_bound {
	double linear, square;
};

static inline struct error_bound error_bound_of(const struct estimator *estimator,
						enum precision precision, uint32_t slot,
						double estimate)
{
	const struct quantizer *quantizer = estimator->quantizer;
	const struct code_header *header = half_at(estimator, precision, slot);
	double own = estimator->residual, other = (double)header->residual * header->step, bias = 0;
	double arithmetic = 16 * DBL_EPSILON * (int)(quantizer->dimension + 64);

	if (precision == PRECISION_COARSE) {
		bias = other * other;
		/* The fine residual is in the half that was not fetched, so assume its maximum. */
		other += MAX_ROUNDING_ERROR / 16 * quantizer->root_dimension * header->step;
	}
	double square = fabs(header->square + bias);
	if (quantizer->space == SPACE_IP) {
		double own_length = sqrt(estimator->square), other_length = sqrt(square);

		return (struct error_bound){own * other_length + other * own_length,
					    own * other + arithmetic * own_length * other_length};
	}
	double both = own + other, slack = arithmetic * (estimator->square + square);
	return (struct error_bound){2 * both * sqrt(fabs(estimate + bias) + slack),
				    both * both + slack};
}

struct distance_bounds estimator_bounds(const struct estimator *estimator, enum precision precision,
					uint32_t slot, double estimate)
{
	if (estimator->quantizer->kind == CODE_FLOAT32)
		return (struct distance_bounds){estimate, estimate};
	if (estimator->quantizer->kind == CODE_ROTATED) {
		double error = rotated_greatest_error(estimator, slot);

		return (struct distance_bounds){to_distance(estimator, estimate - error),
						to_distance(estimator, estimate + error)};
	}

	struct error_bound bound = error_bound_of(estimator, precision, slot, estimate);
	/*
	 * The upper bound has `square` twice, because it must also undo the bias that was taken
	 * from a coarse estimate.
	 */
	return (struct distance_bounds){
		to_distance(estimator, estimate - bound.linear - bound.square),
		to_distance(estimator, estimate + bound.linear + 2 * bound.square)};
}

double estimator_likely_lower_bound(const struct estimator *estimator, uint32_t slot,
				    double estimate, double deviations)
{
	if (estimator->quantizer->kind == CODE_FLOAT32)
		return estimate;
	if (estimator->quantizer->kind == CODE_ROTATED)
		return to_distance(estimator,
				   estimate - deviations *
						      rotated_deviation(estimator, slot, estimate));

	struct error_bound bound = error_bound_of(estimator, PRECISION_FINE, slot, estimate);
	double fraction = MIN(1, deviations / estimator->quantizer->root_dimension);

	return to_distance(estimator, estimate - fraction * bound.linear - bound.square);
}

double estimator_likely_error(const struct estimator *estimator, enum precision precision,
			      uint32_t slot, double estimate)
{
	if (estimator->quantizer->kind == CODE_FLOAT32)
		return 0;
	if (estimator->quantizer->kind == CODE_ROTATED)
		return LIKELY_ERROR_DEVIATIONS * rotated_deviation(estimator, slot, estimate);

	struct error_bound bound = error_bound_of(estimator, precision, slot, estimate);
	return estimator->quantizer->likely_error_fraction * (bound.linear + bound.square);
}

double estimator_best_possible(const struct estimator *estimator, uint32_t slot)
{
	const struct quantizer *quantizer = estimator->quantizer;

	if (quantizer->space != SPACE_IP)
		return 0;
	if (quantizer->kind == CODE_ROTATED)
		return -sqrt(estimator->square) *
		       rotated_length(quantizer, half_at(estimator, PRECISION_COARSE, slot));
	if (quantizer->kind == CODE_8_BIT)
		return -sqrt(estimator->square *
			     ((const struct code_header *)half_at(estimator, PRECISION_FINE, slot))
				     ->square);

	const float *own = (const float *)estimator->code.halves[PRECISION_COARSE],
		    *other = half_at(estimator, PRECISION_COARSE, slot);
	return 1 - sqrt(kernels->squared_length(own, quantizer->dimension) *
			kernels->squared_length(other, quantizer->dimension));
}
