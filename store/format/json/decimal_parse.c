#include "store/format/json/decimal.h"

#include "store/format/json/words.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

/* clang-format off */
#define RISING(t) 1e##t##0, 1e##t##1, 1e##t##2, 1e##t##3, 1e##t##4, \
		  1e##t##5, 1e##t##6, 1e##t##7, 1e##t##8, 1e##t##9
const double decimal_powers[] = {
	1e-69, 1e-68, 1e-67, 1e-66, 1e-65, 1e-64, 1e-63, 1e-62, 1e-61, 1e-60,
	1e-59, 1e-58, 1e-57, 1e-56, 1e-55, 1e-54, 1e-53, 1e-52, 1e-51, 1e-50,
	1e-49, 1e-48, 1e-47, 1e-46, 1e-45, 1e-44, 1e-43, 1e-42, 1e-41, 1e-40,
	1e-39, 1e-38, 1e-37, 1e-36, 1e-35, 1e-34, 1e-33, 1e-32, 1e-31, 1e-30,
	1e-29, 1e-28, 1e-27, 1e-26, 1e-25, 1e-24, 1e-23, 1e-22, 1e-21, 1e-20,
	1e-19, 1e-18, 1e-17, 1e-16, 1e-15, 1e-14, 1e-13, 1e-12, 1e-11, 1e-10,
	1e-9, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1,
	RISING(0), RISING(1), RISING(2), RISING(3), RISING(4), RISING(5), RISING(6),
};
/* clang-format on */

/* No double, nor any point halfway between two, has more significant digits. */
#define DECISIVE_DIGITS 768
/* Up to this many digits, the estimate in doubles is off by fewer than ESTIMATE_ERROR last bits. */
#define ESTIMATE_DIGITS 40
#define ESTIMATE_ERROR 64
/* Past any exponent that the digits of a file could make up for. */
#define EXPONENT_CAP 1000000000000

/* Adds a run of digits to the end of *number. */
static inline const char *take_digits(const char *at, const char *end, double *number)
{
	while (end - at >= 8) {
		uint64_t word = word_load(at);
		unsigned count = word_digits(word);
		if (count == 0)
			return at;
		word = (word << (64 - 8 * count)) & EACH_BYTE(0x0f);
		*number = *number * decimal_power((int)count) + word_value(word);
		if (count < 8)
			return at + count;
		at += 8;
	}
	for (; at < end && is_digit(*at); at++)
		*number = *number * 10 + (*at - '0');
	return at;
}

/* Adds the exponent that starts here, if one does. */
static inline const char *take_exponent(const char *at, const char *end, int64_t *exponent)
{
	if (end - at < 2 || (*at | 0x20) != 'e')
		return at;

	const char *digit = at + 1 + (at[1] == '-' || at[1] == '+');
	int64_t size = 0;
	if (digit == end || !is_digit(*digit))
		return at;
	for (; digit < end && is_digit(*digit); digit++)
		if (size < EXPONENT_CAP)
			size = size * 10 + (*digit - '0');
	*exponent += at[1] == '-' ? -size : size;
	return digit;
}

struct spelling {
	char text[DECISIVE_DIGITS + 32];
};

/* The number for the C library: with a NUL, of bounded size, and with no point for a locale to
 * misread. */
static const char *respell(const char *at, const char *end, struct spelling *out)
{
	size_t size = 2;
	int64_t exponent = -1;
	bool fraction = false;
	bool more = false;

	out->text[0] = at < end && *at == '-' ? '-' : '+';
	out->text[1] = '0';
	for (; at < end && (*at | 0x20) != 'e'; at++) {
		fraction |= *at == '.';
		if (!is_digit(*at))
			continue;
		exponent -= fraction;
		if (size == 2 + DECISIVE_DIGITS) {
			exponent++;
			more |= *at != '0';
		} else if (size > 2 || *at != '0') {
			out->text[size++] = *at;
		}
	}
	take_exponent(at, end, &exponent);
	snprintf(out->text + size, sizeof(out->text) - size, "%de%lld", more, (long long)exponent);
	return out->text;
}

double decimal_parse_double(struct span number)
{
	struct spelling spelling;

	return strtod(respell(number.data, number.data + number.size, &spelling), NULL);
}

static __attribute__((noinline)) float parse_slowly(const char *at, const char *end)
{
	struct spelling spelling;

	return strtof(respell(at, end, &spelling), NULL);
}

/* Whether every double near this one rounds to the same float32. */
static inline bool rounds_safely(double estimate)
{
	const uint64_t halfway = UINT64_C(1) << (DBL_MANT_DIG - FLT_MANT_DIG - 1);
	uint64_t bits;

	memcpy(&bits, &estimate, sizeof(bits));
	return (bits & (2 * halfway - 1)) - halfway + ESTIMATE_ERROR >
		       2 * (uint64_t)ESTIMATE_ERROR &&
	       estimate <= FLT_MAX && (estimate >= FLT_MIN || bits == 0);
}

const char *decimal_parse_float(const char *at, const char *end, float *value)
{
	const char *start = at;
	double number = 0;
	int64_t exponent = 0;

	if (at == end)
		return NULL;
	bool negative = *at == '-';
	at += negative | (*at == '+');

	const char *first = at;
	at = take_digits(at, end, &number);
	int64_t digits = at - first;
	if (at < end && *at == '.') {
		first = at + 1;
		at = take_digits(first, end, &number);
		exponent = first - at;
		digits -= exponent;
	}
	if (digits == 0)
		return NULL;
	at = take_exponent(at, end, &exponent);

	if (digits <= ESTIMATE_DIGITS && llabs(exponent) <= DECIMAL_POWER_LIMIT) {
		number *= decimal_power((int)exponent);
		if (rounds_safely(number)) {
			*value = decimal_signed((float)number, negative);
			return at;
		}
	}
	*value = parse_slowly(start, at);
	return at;
}
