/*
 * The kernels that a compiler vectorises well. Each kernels_*.c defines TARGET and
 * includes this, to compile them for its own instruction set.
 *
 * Sums are in double, which no float32 input can overflow, and in a fixed order that does not
 * depend on the width of the registers. The build forbids fused multiply-adds for the same reason.
 */
#pragma once

#include "index/codes/kernels.h"

#include <math.h>
#include <string.h>

#ifndef TARGET
#define TARGET
#endif

#define LANES 32
/* The products of this many pairs of nibbles add up to less than 2^16. */
#define NIBBLES_PER_SUM 288

#define SHARED_KERNELS                                                                             \
	.count_below = count_below, .add_row = add_row, .dot = dot,                                \
	.squared_length = squared_length, .squared_distance = squared_distance,                    \
	.extremes = extremes, .quantise = quantise, .pack = pack, .unpack = unpack,                \
	.unpack_nibbles = unpack_nibbles, .unpack_fields = unpack_fields,                          \
	.flip_signs = flip_signs, .butterflies = butterflies, .finish_tile_row = finish_tile_row,  \
	.finish_estimates = finish_estimates

TARGET static inline double term(double a, double b, bool difference)
{
	return difference ? (a - b) * (a - b) : a * b;
}

/* The sum of the products, or of the squared differences. */
TARGET __attribute__((always_inline)) static inline double sum_terms(const float *a, const float *b,
								     size_t length, bool difference)
{
	double sum = 0;
	size_t at = 0;

	if (length >= LANES) {
		double lanes[LANES] = {0};

		for (; at + LANES <= length; at += LANES)
			for (size_t i = 0; i < LANES; i++)
				lanes[i] += term(a[at + i], b[at + i], difference);
		for (size_t i = 0; i < LANES / 4; i++)
			sum += (lanes[i] + lanes[i + LANES / 4]) +
			       (lanes[i + LANES / 2] + lanes[i + 3 * LANES / 4]);
	}
	for (; at + 4 <= length; at += 4)
		sum += (term(a[at], b[at], difference) + term(a[at + 2], b[at + 2], difference)) +
		       (term(a[at + 1], b[at + 1], difference) +
			term(a[at + 3], b[at + 3], difference));
	for (; at < length; at++)
		sum += term(a[at], b[at], difference);
	return sum;
}

TARGET static inline double dot(const float *a, const float *b, size_t length)
{
	return sum_terms(a, b, length, false);
}

TARGET static inline double squared_length(const float *a, size_t length)
{
	return sum_terms(a, a, length, false);
}

TARGET static inline double squared_distance(const float *a, const float *b, size_t length)
{
	return sum_terms(a, b, length, true);
}

/* Maps the bits of floats to integers in the same order, and back. */
TARGET static inline int32_t flip_negative(int32_t bits)
{
	return bits ^ ((bits >> 31) & INT32_MAX);
}

/* Compares integers, because a compiler may not reorder comparisons of floats. */
TARGET static inline struct extremes extremes(const float *values, size_t length)
{
	int32_t low = INT32_MAX, high = INT32_MIN;
	struct extremes result;

	for (size_t i = 0; i < length; i++) {
		int32_t bits;

		memcpy(&bits, &values[i], sizeof(bits));
		bits = flip_negative(bits);
		low = bits < low ? bits : low;
		high = bits > high ? bits : high;
	}
	low = flip_negative(low);
	high = flip_negative(high);
	memcpy(&result.low, &low, sizeof(low));
	memcpy(&result.high, &high, sizeof(high));
	return result;
}

TARGET static inline int32_t quantise(const float *restrict values, size_t length, double factor,
				      double shift, uint8_t *restrict components)
{
	const int32_t half = ERROR_UNITS_PER_STEP / 2;
	const double fine_factor = factor * ERROR_UNITS_PER_STEP;
	const double fine_shift = half + 0.5 - shift * ERROR_UNITS_PER_STEP;
	int32_t squared_errors = 0;

	for (size_t i = 0; i < length; i++) {
		uint32_t fine = (uint32_t)(int32_t)(values[i] * fine_factor + fine_shift);
		int16_t error = (int16_t)((int32_t)(fine % ERROR_UNITS_PER_STEP) - half);

		components[i] = (uint8_t)(fine / ERROR_UNITS_PER_STEP);
		squared_errors += error * error;
	}
	return squared_errors;
}

TARGET static inline struct nibble_sums pack(const uint8_t *restrict components, size_t size,
					     uint8_t *restrict highs, uint8_t *restrict lows)
{
	struct nibble_sums sums = {0};

	for (size_t i = 0; i < size; i++) {
		highs[i] = components[i] >> 4 | (components[size + i] & 0xf0);
		lows[i] = (uint8_t)((components[i] & 0xf) | components[size + i] << 4);
	}
	for (size_t first = 0; first < 2 * size; first += NIBBLES_PER_SUM) {
		size_t end =
			2 * size < first + NIBBLES_PER_SUM ? 2 * size : first + NIBBLES_PER_SUM;
		uint16_t high_sum = 0, low_sum = 0, high_high = 0, high_low = 0, low_low = 0;

		for (size_t i = first; i < end; i++) {
			uint16_t high = components[i] >> 4, low = components[i] & 0xf;

			high_sum += high;
			low_sum += low;
			high_high += (uint16_t)(high * high);
			high_low += (uint16_t)(high * low);
			low_low += (uint16_t)(low * low);
		}
		sums.high += high_sum;
		sums.low += low_sum;
		sums.high_high += high_high;
		sums.high_low += high_low;
		sums.low_low += low_low;
	}
	return sums;
}

typedef uint8_t byte_block __attribute__((vector_size(PLANE_BLOCK), aligned(1), may_alias));

TARGET static inline void unpack(const uint8_t *highs, const uint8_t *lows, size_t size,
				 int8_t *components)
{
	for (size_t at = 0; at < size; at += PLANE_BLOCK) {
		byte_block high = *(const byte_block *)(highs + at);
		byte_block low = *(const byte_block *)(lows + at);

		*(byte_block *)(components + at) = (high << 4 | (low & 0xf)) ^ COMPONENT_CENTRE;
		*(byte_block *)(components + size + at) =
			((high & 0xf0) | low >> 4) ^ COMPONENT_CENTRE;
	}
}

TARGET static inline void unpack_nibbles(const uint8_t *restrict plane, size_t size,
					 uint8_t *restrict nibbles)
{
	size_t whole = size / CACHE_LINE * CACHE_LINE;

	/* The compiler gives this loop the widest registers. */
	for (size_t at = 0; at < whole; at++) {
		nibbles[at] = plane[at] & 0xf;
		nibbles[size + at] = plane[at] >> 4;
	}
	for (size_t at = whole; at < size; at += PLANE_BLOCK) {
		byte_block both = *(const byte_block *)(plane + at);

		*(byte_block *)(nibbles + at) = both & 0xf;
		*(byte_block *)(nibbles + size + at) = both >> 4;
	}
}

typedef uint32_t word_block __attribute__((vector_size(PLANE_BLOCK), aligned(1), may_alias));

TARGET static inline int32_t unpack_fields(const uint8_t *restrict plane, size_t size,
					   unsigned bits, uint8_t *restrict fields)
{
	uint32_t mask = ((1U << bits) - 1) * 0x01010101U;
	word_block sums = {0};

	for (size_t at = 0; at < size; at += PLANE_BLOCK) {
		word_block byte_sums = {0};

		for (unsigned shift = 0; shift < 8; shift += bits, fields += PLANE_BLOCK) {
			word_block run = *(const word_block *)(plane + at) >> shift & mask;

			*(word_block *)fields = run;
			byte_sums += run;
		}
		sums += byte_sums * 0x01010101U >> 24;
	}
	return (int32_t)(sums[0] + sums[1] + sums[2] + sums[3]);
}

TARGET static inline void finish_tile_row(double base, double step, double sum, double square,
					  const struct tile_numbers *columns, const int32_t *dots,
					  size_t count, double *restrict estimates)
{
	const double *bases = columns->bases, *steps = columns->steps, *totals = columns->totals,
		     *squares = columns->squares;

	for (size_t i = 0; i < count; i++)
		estimates[i] = square + squares[i] -
			       (2 * base * totals[i] + 2 * step * sum * bases[i] +
				2 * step * (steps[i] * dots[i]));
}

TARGET static inline size_t find_below(const double *values, size_t count, double limit,
				       uint8_t *places)
{
	size_t found = 0;

	for (size_t i = 0; i < count; i++) {
		places[found] = (uint8_t)i;
		found += values[i] < limit;
	}
	return found;
}

TARGET static inline size_t count_below(const double *values, size_t count, double limit)
{
	size_t below = 0;

	for (size_t i = 0; i < count; i++)
		below += values[i] < limit;
	return below;
}

TARGET static inline size_t partition(double *keys, size_t count, double pivot)
{
	double greater[MAX_PARTITIONED];
	size_t front = 0;

	for (size_t i = 0; i < count; i++) {
		double key = keys[i];

		keys[front] = greater[i - front] = key;
		front += key <= pivot;
	}
	memcpy(keys + front, greater, (count - front) * sizeof(*keys));
	return front;
}

TARGET static inline void add_row(double *restrict sums, const uint8_t *restrict nibbles,
				  size_t length, double base, double step)
{
	for (size_t i = 0; i < length; i++)
		sums[i] += base + step * nibbles[i];
}

TARGET static inline void flip_signs(float *values, size_t length, unsigned round)
{
	for (uint32_t i = 0; i < (uint32_t)length; i++) {
		uint32_t hash = (i + (round << 20)) * 0x9e3779b1U, bits;

		hash = (hash ^ hash >> 15) * 0x85ebca77U;
		hash = (hash ^ hash >> 13) * 0xc2b2ae3dU;
		memcpy(&bits, &values[i], sizeof(bits));
		bits ^= hash & 0x80000000U;
		memcpy(&values[i], &bits, sizeof(bits));
	}
}

TARGET static inline void butterflies(const float *restrict values, size_t half,
				      float *restrict out)
{
	for (size_t i = 0; i < half; i++) {
		out[2 * i] = values[i] + values[half + i];
		out[2 * i + 1] = values[i] - values[half + i];
	}
}

static inline size_t merge_keys(double *keys, size_t count, const double *added)
{
	for (size_t i = 0; i < KEY_PADDING; i++)
		keys[count + KEY_BLOCK + i] = INFINITY;
	for (size_t left = KEY_BLOCK; left > 0; left--) {
		for (; count > 0 && keys[count - 1] > added[left - 1]; count--)
			keys[count - 1 + left] = keys[count - 1];
		keys[count + left - 1] = added[left - 1];
	}
	return count;
}

static inline const uint8_t *plane_of_slot(const struct planes *planes, uint32_t slot)
{
	return planes->first + slot * planes->stride;
}

static inline const uint8_t *plane_at(const struct planes *planes, size_t i)
{
	return plane_of_slot(planes, planes->slots[i]);
}

/*
 * For each plane in turn. A prefetch that comes between the products costs little, where many at
 * once would have to wait for each other.
 */
__attribute__((always_inline)) static inline void prefetch_ahead_of(const struct planes *planes,
								    size_t i)
{
	if (i + PREFETCH_DISTANCE >= planes->prefetch_end)
		return;
	const uint8_t *end = plane_at(planes, i + PREFETCH_DISTANCE) + planes->size;

	for (const uint8_t *at = end - planes->stride; at < end; at += CACHE_LINE)
		__builtin_prefetch(at);
	__builtin_prefetch(end - 1);
}

/* The last group may overlap the one before. */
static inline size_t group_start(const struct planes *planes, size_t i)
{
	return i + GROUP_PLANES <= planes->count ? i : planes->count - GROUP_PLANES;
}

static inline const struct code_header *header_at(const struct planes *planes, size_t i)
{
	return (const struct code_header *)plane_at(planes, i) - 1;
}

typedef double double_group __attribute__((vector_size(GROUP_PLANES * sizeof(double))));
typedef float float_group __attribute__((vector_size(GROUP_PLANES * sizeof(float))));
typedef int32_t int_group __attribute__((vector_size(GROUP_PLANES * sizeof(int32_t))));

#define AS_DOUBLES(type, ...) __builtin_convertvector((type){__VA_ARGS__}, double_group)
/* The dot product of two vectors from that of their components, for one or for a group. */
#define VECTOR_DOT(own, bases, steps, sums, dots)                                                  \
	((bases) * (own).total + (steps) * ((own).centre * (sums) + (own).step * (dots)))

TARGET static inline void finish_estimates(const struct own_numbers *numbers, bool is_ip,
					   const struct planes *planes, const int32_t *dots,
					   double *restrict estimates)
{
	const struct own_numbers own = *numbers;

	for (size_t i = 0; planes->count < GROUP_PLANES && i < planes->count; i++) {
		const struct code_header *header = header_at(planes, i);
		double product = VECTOR_DOT(own, header->base, header->step, header->sum, dots[i]);

		estimates[i] = is_ip ? -product : own.square + header->square - 2 * product;
	}
	for (size_t i = 0; planes->count >= GROUP_PLANES && i < planes->count; i += GROUP_PLANES) {
		size_t at = group_start(planes, i);
		const struct code_header *a = header_at(planes, at), *b = header_at(planes, at + 1),
					 *c = header_at(planes, at + 2),
					 *d = header_at(planes, at + 3);
		double_group squares = {a->square, b->square, c->square, d->square};
		double_group products = VECTOR_DOT(
			own, AS_DOUBLES(float_group, a->base, b->base, c->base, d->base),
			AS_DOUBLES(float_group, a->step, b->step, c->step, d->step),
			AS_DOUBLES(int_group, a->sum, b->sum, c->sum, d->sum),
			AS_DOUBLES(int_group, dots[at], dots[at + 1], dots[at + 2], dots[at + 3]));
		double_group results = is_ip ? -products : own.square + squares - 2 * products;

		memcpy(estimates + at, &results, sizeof(results));
	}
}
