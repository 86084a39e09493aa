/*
 * Floating-point numbers to and from text, in any locale. The C library is many times too slow for
 * vectors, so float32 is worked out in doubles, and left to the library only where their rounding
 * error could change the answer.
 */
#pragma once

#include "index/base/bytes.h"

#define DECIMAL_SIZE 48 /* the room that printing needs, which is more than it keeps */
#define DECIMAL_POWER_LIMIT 69

/* 10^n, correctly rounded, for |n| <= DECIMAL_POWER_LIMIT. */
extern const double decimal_powers[2 * DECIMAL_POWER_LIMIT + 1];
static inline double decimal_power(int n)
{
	return decimal_powers[n + DECIMAL_POWER_LIMIT];
}

/* Without a branch, which would be a coin toss. */
static inline float decimal_signed(float magnitude, bool negative)
{
	static const float signs[] = {1, -1};

	return magnitude * signs[negative];
}

/*
 * Reads the nearest float32, which is infinite if the number is too large. Beyond JSON it takes
 * +1, 01, .5 and 1. too. Returns where the number ends, or NULL if there is none.
 */
const char *decimal_parse_float(const char *at, const char *end, float *value);
/* The nearest double to one whole number. */
double decimal_parse_double(struct span number);

/*
 * Each writes the fewest digits that read back as `value`, and returns the size. No NUL is added.
 */
size_t decimal_print_float(char out[DECIMAL_SIZE], float value);
size_t decimal_print_double(char out[DECIMAL_SIZE], double value);
/* The sum of what decimal_print_float would return. */
size_t decimal_floats_size(const float *values, size_t count);
