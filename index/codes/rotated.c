#include "index/codes/rotated.h"

#include "index/codes/kernels.h"

#include <float.h>
#include <math.h>
#include <string.h>
#include <xxhash.h>

/* The first flattens a sparse vector, and the second makes its values normal. */
#define ROUNDS 2
#define COSINE_UNITS 65535.0
#define LEVEL_SCALE_UNITS 4096.0
#define QUERY_COMPONENT_MAX 127
/* An estimate this near the query is no more exact than one at this squared sine. */
#define MIN_SQUARED_SINE 0.02

/* The distance between levels that rounds a standard normal value best (Max, 1960). */
static const float level_gaps[] = {[1] = 1.596F, [2] = 0.996F, [4] = 0.335F};

static const struct rotated_header *header_at(const struct estimator *estimator, uint32_t slot)
{
	return (const struct rotated_header *)quantizer_code_half(
		estimator->quantizer, &estimator->codes, PRECISION_COARSE, slot);
}

/*
 * Rotates the vector, scaled so that the mean square of its values is 1. `room` holds two padded
 * vectors, and the result is one of them. Returns NULL for a zero vector.
 */
static const float *rotate(const struct quantizer *quantizer, const float *vector, double length,
			   float *room)
{
	size_t width = quantizer->width;
	unsigned stages = 63 - (unsigned)__builtin_clzll(width);
	float *from = room, *to = room + width;

	if (length == 0)
		return NULL;
	/* Each stage doubles the squared length. */
	double factor = sqrt(ldexp((double)width, -(int)(ROUNDS * stages))) / length;
	for (size_t i = 0; i < quantizer->dimension; i++)
		from[i] = (float)(vector[i] * factor);
	memset(from + quantizer->dimension, 0, (width - quantizer->dimension) * sizeof(*from));
	for (unsigned round = 0; round < ROUNDS; round++) {
		kernels->flip_signs(from, width, round);
		for (unsigned stage = 0; stage < stages; stage++) {
			float *result = to;

			kernels->butterflies(from, width / 2, result);
			to = from;
			from = result;
		}
	}
	return from;
}

static double length_of(const struct quantizer *quantizer, const float *vector)
{
	return sqrt(kernels->squared_length(vector, quantizer->dimension));
}

static void pack_fields(const struct quantizer *quantizer, const uint8_t *restrict fields,
			uint8_t *restrict plane)
{
	for (size_t block = 0; block < quantizer->plane_size; block += PLANE_BLOCK)
		for (unsigned shift = 0; shift < 8; shift += quantizer->bits, fields += PLANE_BLOCK)
			for (size_t i = 0; i < PLANE_BLOCK; i++)
				// NOLINTNEXTLINE(clang-analyzer-core.Undefined*): all are set
				plane[block + i] |= (uint8_t)(fields[i] << shift);
}

/*
 * Equal codes share a node. Under cosine all magnitudes are equal, so near vectors would all fall
 * into a few nodes, too few to show that the codes are too coarse. The last bits of the magnitude,
 * which mean nothing to an estimate, therefore come from a hash of the unrounded cosine.
 */
static float set_apart(float magnitude, double cosine)
{
	uint32_t bits;

	memcpy(&bits, &magnitude, sizeof(bits));
	bits ^= (uint8_t)XXH3_64bits(&cosine, sizeof(cosine));
	memcpy(&magnitude, &bits, sizeof(bits));
	return magnitude;
}

void rotated_encode(const struct quantizer *quantizer, const float *vector, char *code)
{
	float room[2 * ROTATED_MAX_DIMENSION];
	uint8_t fields[ROTATED_MAX_DIMENSION];
	struct rotated_header *header = (struct rotated_header *)code;
	size_t width = quantizer->width;
	double length = length_of(quantizer, vector);
	const float *rotated = rotate(quantizer, vector, length, room);

	memset(code, 0, quantizer->half_sizes[PRECISION_COARSE]);
	*header = (struct rotated_header){0, (uint16_t)COSINE_UNITS, (uint16_t)LEVEL_SCALE_UNITS};
	if (!rotated)
		return;

	int top = rotated_top_level(quantizer), squares = 0;
	float *levels = rotated == room ? room + width : room;
	float per_gap = 1 / level_gaps[quantizer->bits], middle = (float)(top + 1) / 2;
	for (size_t i = 0; i < width; i++) {
		int field = (int)(rotated[i] * per_gap + middle);

		field = field < 0 ? 0 : field;
		field = field > top ? top : field;
		fields[i] = (uint8_t)field;
		levels[i] = (float)(2 * field - top);
		squares += (2 * field - top) * (2 * field - top);
	}
	pack_fields(quantizer, fields, (uint8_t *)(header + 1));

	double cosine = kernels->dot(rotated, levels, width) / sqrt((double)width * squares);
	double magnitude =
		(quantizer->space == SPACE_COSINE ? 1 : length) / quantizer->root_dimension;
	header->magnitude = (float)fmin(fmax(magnitude, FLT_TRUE_MIN), FLT_MAX);
	if (quantizer->space == SPACE_COSINE)
		header->magnitude = set_apart(header->magnitude, cosine);
	header->cosine = (uint16_t)lrint(fmin(cosine, 1) * COSINE_UNITS);
	header->level_scale = (uint16_t)lrint(sqrt(squares / (double)width) * LEVEL_SCALE_UNITS);
}

double rotated_length(const struct quantizer *quantizer, const struct rotated_header *header)
{
	/* Under cosine a zero vector has length 1 too, at right angles to every other. */
	return quantizer->space == SPACE_COSINE ? 1 : header->magnitude * quantizer->root_dimension;
}

/* The factor of rotated_step that is the same for all codes. */
static double step_factor(const struct quantizer *quantizer)
{
	return LEVEL_SCALE_UNITS * quantizer->root_dimension / quantizer->root_width;
}

double rotated_step(const struct quantizer *quantizer, const struct rotated_header *header)
{
	return header->magnitude * step_factor(quantizer) / header->level_scale;
}

/* A query is rounded to 8 bits, so that nearly all of an estimate's error is the code's. */
static void set_components_of_query(struct estimator *estimator, const float *vector)
{
	const struct quantizer *quantizer = estimator->quantizer;
	float room[2 * ROTATED_MAX_DIMENSION];
	size_t width = quantizer->width;
	double length = length_of(quantizer, vector);
	const float *rotated = rotate(quantizer, vector, length, room);

	length = quantizer->space == SPACE_COSINE ? 1 : length;
	estimator->square = length * length;
	estimator->step = 0;
	memset(estimator->components, 0, width);
	if (!rotated)
		return;

	struct extremes range = kernels->extremes(rotated, width);
	float per_step = QUERY_COMPONENT_MAX / fmaxf(-range.low, range.high);
	for (size_t i = 0; i < width; i++)
		estimator->components[i] =
			(int8_t)((int)(rotated[i] * per_step + (COMPONENT_CENTRE + 0.5F)) -
				 COMPONENT_CENTRE);
	estimator->step = length / quantizer->root_width / per_step;
}

static void set_components_of_code(struct estimator *estimator)
{
	const struct quantizer *quantizer = estimator->quantizer;
	const struct rotated_header *header =
		(const struct rotated_header *)estimator->code.halves[PRECISION_COARSE];
	double length = rotated_length(quantizer, header);
	int8_t *components = estimator->components, top = (int8_t)rotated_top_level(quantizer);

	estimator->square = length * length;
	estimator->step = rotated_step(quantizer, header);
	kernels->unpack_fields((const uint8_t *)(header + 1), quantizer->plane_size,
			       quantizer->bits, (uint8_t *)components);
	for (size_t i = 0, width = quantizer->width; i < width; i++)
		components[i] = (int8_t)(2 * components[i] - top);
}

void rotated_init_estimator(struct estimator *estimator, const float *vector)
{
	int total = 0;

	estimator->is_query = vector;
	if (vector)
		set_components_of_query(estimator, vector);
	else
		set_components_of_code(estimator);
	for (size_t i = 0, width = estimator->quantizer->width; i < width; i++)
		total += estimator->components[i];
	estimator->total = total;
}

/*
 * Rounding turns a vector away from itself, and so from all that is near it. For a query, dividing
 * by the cosine of that angle makes the estimate unbiased. Two codes are compared as the vectors
 * that they stand for, so that their distances are a metric.
 */
void rotated_estimate(const struct estimator *estimator, struct planes *planes, double *estimates)
{
	const struct quantizer *quantizer = estimator->quantizer;
	double factor = estimator->step * step_factor(quantizer) * COSINE_UNITS;
	double offset = rotated_top_level(quantizer) * estimator->total;
	int32_t dots[MAX_PLANES];

	planes->first = (const uint8_t *)(header_at(estimator, 0) + 1);
	kernels->dot_fields(estimator->components, planes, quantizer->bits, dots);
	for (size_t i = 0; i < planes->count; i++) {
		const struct rotated_header *header = header_at(estimator, planes->slots[i]);
		double cosine = estimator->is_query ? header->cosine : COSINE_UNITS;
		double length = rotated_length(quantizer, header);
		double dot = (2.0 * dots[i] - offset) * factor * header->magnitude /
			     (header->level_scale * cosine);

		estimates[i] = quantizer->space == SPACE_IP
				       ? -dot
				       : estimator->square + length * length - 2 * dot;
	}
}

static double tangent_of(double cosine)
{
	return sqrt(1 - cosine * cosine) / cosine;
}

/* Only the part of the query that is at right angles to the vector meets the rounding error. */
double rotated_deviation(const struct estimator *estimator, uint32_t slot, double estimate)
{
	const struct quantizer *quantizer = estimator->quantizer;
	const struct rotated_header *header = header_at(estimator, slot);
	double length = rotated_length(quantizer, header);
	double squares = estimator->square * length * length;
	bool is_ip = quantizer->space == SPACE_IP;
	double dot = is_ip ? -estimate : (estimator->square + length * length - estimate) / 2;
	double across = sqrt(fmax(squares - dot * dot, MIN_SQUARED_SINE * squares));

	return (is_ip ? 1 : 2) * across * tangent_of(header->cosine / COSINE_UNITS) /
	       quantizer->root_width;
}

double rotated_greatest_error(const struct estimator *estimator, uint32_t slot)
{
	const struct quantizer *quantizer = estimator->quantizer;
	const struct rotated_header *header = header_at(estimator, slot);
	double cosine = (header->cosine - 1) / COSINE_UNITS, own = sqrt(estimator->square);
	/* A magnitude may be a subnormal float, and is then that coarse. */
	double length = rotated_length(quantizer, header),
	       slack = length / 1024 + FLT_TRUE_MIN * quantizer->root_dimension;
	double rounding = estimator->step * quantizer->root_width;

	return 2 * (length + slack) * (own * tangent_of(cosine) + rounding / cosine) +
	       2 * slack * (length + slack + 2 * own) + estimator->square * DBL_EPSILON * 1024;
}
