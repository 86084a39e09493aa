/*
 * The kernels that a compiler vectorises well. Each kernels_*.c defines TARGET and
 * REGISTER_SIZE and includes this, to compile them for its own instruction set.
 *
 * Sums are in double, which no float32 input can overflow, and in a fixed order that does not
 * depend on the width of the registers. The build forbids fused multiply-adds for the same reason.
 */
#pragma once

#include "index/codes/kernels.h"

#include <string.h>

#ifndef TARGET
#define TARGET
#define REGISTER_SIZE 16
#endif

#define LANES 32

#define SHARED_KERNELS                                                                             \
	.dot = dot, .squared_distance = squared_distance, .extremes = extremes,                    \
	.quantise = quantise, .pack = pack, .unpack = unpack, .unpack_nibbles = unpack_nibbles,    \
	.unpack_fields = unpack_fields, .flip_signs = flip_signs, .butterflies = butterflies,      \
	.finish_tile_row = finish_tile_row, .insert_key = insert_key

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
	for (size_t i = 0; i < 2 * size; i++) {
		uint8_t high = components[i] >> 4, low = components[i] & 0xf;

		sums.high += high;
		sums.low += low;
		sums.high_high += high * high;
		sums.high_low += high * low;
		sums.low_low += low * low;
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
	for (size_t at = 0; at < size; at += PLANE_BLOCK) {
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

/* Two types, because GCC 14 for ARM crashes on a function that takes the unaligned one. */
typedef double key_register __attribute__((vector_size(REGISTER_SIZE)));
typedef double keys_in_place __attribute__((vector_size(REGISTER_SIZE), aligned(8), may_alias));
typedef int64_t mask_register __attribute__((vector_size(REGISTER_SIZE)));

/* Takes each lane from `yes` where the mask is set, and otherwise from `no`. */
TARGET static inline key_register choose(mask_register mask, key_register yes, key_register no)
{
	return (key_register)((mask & (mask_register)yes) | (~mask & (mask_register)no));
}

/*
 * Each position gets the median of its key, the key before it and the new one. That needs no
 * branch.
 */
TARGET static inline void insert_key(double *keys, size_t count, double key)
{
	const size_t width = REGISTER_SIZE / sizeof(*keys);
	const key_register inserted = key - (key_register){0};

	for (size_t block = count / width + 1; block-- > 0;) {
		keys_in_place *here = (keys_in_place *)(keys + block * width);
		key_register before = *(keys_in_place *)(keys + block * width - 1);
		key_register later = choose((mask_register)(before > inserted), before, inserted);

		*here = choose((mask_register)(*here < later), *here, later);
	}
}

static inline const uint8_t *plane_at(const struct planes *planes, size_t i)
{
	return planes->first + planes->slots[i] * planes->stride;
}

/* For prefetching: past the last plane, it gives the last. */
static inline const uint8_t *plane_at_or_last(const struct planes *planes, size_t i)
{
	return plane_at(planes, i < planes->count ? i : planes->count - 1);
}
