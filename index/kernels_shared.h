/*
 * The kernels that a compiler vectorises well. Each kernels_*.c defines TARGET and includes this,
 * to compile them for its own instruction set.
 *
 * Sums are in double, which no float32 input can overflow, and in a fixed order that does not
 * depend on the width of the registers. The build forbids fused multiply-adds for the same reason.
 */
#pragma once

#include "index/kernels.h"

#include <string.h>

#ifndef TARGET
#define TARGET
#endif

#define LANES 32

#define SHARED_KERNELS                                                                             \
	.dot = dot, .squared_distance = squared_distance, .extremes = extremes, .quantise = quantise

TARGET static inline double term(double a, double b, bool difference)
{
	return difference ? (a - b) * (a - b) : a * b;
}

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

TARGET static inline struct code_sums quantise(const float *restrict values, size_t length,
					       double factor, double shift, int8_t *restrict codes)
{
	/* Lifted above zero, where the conversion's truncation rounds down. */
	const int32_t lift = CODE_MAX + 1, half = CODE_FINENESS / 2;
	const double fine_factor = factor * CODE_FINENESS;
	const double fine_shift = (lift - shift) * CODE_FINENESS + half + 0.5;
	int32_t sum = 0, squared_errors = 0;

	for (size_t i = 0; i < length; i++) {
		uint32_t fine = (uint32_t)(int32_t)(values[i] * fine_factor + fine_shift);
		int32_t code = (int32_t)(fine / CODE_FINENESS) - lift;
		int32_t error = (int32_t)(fine % CODE_FINENESS) - half;

		codes[i] = (int8_t)code;
		sum += code;
		squared_errors += error * error;
	}
	return (struct code_sums){sum, squared_errors};
}
