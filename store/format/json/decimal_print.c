#include "store/format/json/decimal.h"

#include "store/format/json/words.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Numbers from 0.0001 up to 1e16 are written without an exponent. */
#define LOWEST_PLAIN_POINT (-3)
#define HIGHEST_PLAIN_POINT 16
/* A float32, or a point halfway between two, times up to this power of ten is exact in a double. */
#define EXACT_SCALE 12
/* More than the rounding error of a scaled float32, which is below 2^31. */
#define SCALING_ERROR 1e-6

/* digits x 10^exponent */
struct decimal {
	uint64_t digits;
	int exponent;
};

static ALWAYS_INLINE struct decimal without_zeros(struct decimal number)
{
	while (number.digits % 10 == 0 && number.digits) {
		number.digits /= 10;
		number.exponent++;
	}
	return number;
}

static struct decimal round_to_digits(double value, int count)
{
	struct decimal number = {0};
	char text[DECIMAL_SIZE];
	const char *at = text;

	snprintf(text, sizeof(text), "%.*e", count - 1, value);
	for (; *at != 'e'; at++)
		if (is_digit(*at))
			number.digits = number.digits * 10 + (uint64_t)(*at - '0');
	number.exponent = (int)strtol(at + 1, NULL, 10) - (count - 1);
	return number;
}

static double read_back(struct decimal number, bool single)
{
	char text[DECIMAL_SIZE];

	snprintf(text, sizeof(text), "%llue%d", (unsigned long long)number.digits, number.exponent);
	return single ? strtof(text, NULL) : strtod(text, NULL);
}

/* Asks the C library for more and more digits of a positive number. */
static __attribute__((noinline)) struct decimal shortest_by_trial(double value, bool single)
{
	bool subnormal = value < (single ? FLT_MIN : DBL_MIN);
	int unused;
	bool power_of_two = frexp(value, &unused) == 0.5;

	for (int count = subnormal ? 1 : single ? FLT_DIG : DBL_DIG;; count++) {
		struct decimal number = round_to_digits(value, count);
		if (count == DBL_DECIMAL_DIG || read_back(number, single) == value)
			return without_zeros(number);
		/* The gap above a power of two is the wider, so a farther number may still do. */
		number.digits++;
		if (power_of_two && read_back(number, single) == value)
			return without_zeros(number);
	}
}

/* Ties go to even. */
static ALWAYS_INLINE double nearest_integer(double value)
{
	return FLT_EVAL_METHOD == 0 ? value + 0x1.8p52 - 0x1.8p52 : rint(value);
}

/*
 * Scales a positive float32 so that the gap to its neighbours is from 1 to 10. The numbers that
 * read back as it then include at most one multiple of ten, which is the shortest if it is there;
 * otherwise the nearest integer is.
 */
static ALWAYS_INLINE struct decimal shortest_float(float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	int binary = value < FLT_MIN ? -149 : (int)(bits >> 23) - 150; /* the gap is 2^binary */
	int scale = -((binary * 1233) >> 12);			       /* 1233 / 4096 is log10(2) */
	uint64_t half_gap_bits = (uint64_t)(binary - 1 + 1023) << 52;
	double half_gap;
	memcpy(&half_gap, &half_gap_bits, sizeof(half_gap));

	double scaled = value * decimal_power(scale);
	double reach = half_gap * decimal_power(scale);
	double tens = nearest_integer(scaled * 0.1);
	double ones = nearest_integer(scaled);
	double miss = fabs(tens * 10 - scaled);
	bool by_tens = miss < reach;

	bool doubtful = fabs(miss - reach) < SCALING_ERROR;
	if (scale < 0 || scale > EXACT_SCALE)
		doubtful |= fabs(ones - scaled) > 0.5 - SCALING_ERROR;
	if ((bits & 0x7fffff) == 0) /* the gap below a power of two is half as wide */
		doubtful |= scaled - (by_tens ? tens * 10 : ones) > reach / 2 - SCALING_ERROR;
	if (doubtful)
		return shortest_by_trial(value, true);

	const double choices[] = {ones, tens}; /* a branch would be a coin toss */
	return without_zeros((struct decimal){(uint32_t)choices[by_tens], by_tens - scale});
}

static ALWAYS_INLINE int count_digits(uint64_t number)
{
	static const uint64_t powers[] = {1e0, 1e1,  1e2,  1e3,	 1e4,  1e5,  1e6,  1e7,	 1e8,
					  1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17};
	int estimate = ((64 - __builtin_clzll(number | 1)) * 1233) >> 12;

	return estimate + ((number | 1) >= powers[estimate]);
}

/* The eight digits of a number below 10^8, by splitting it into halves, quarters and eighths. */
static ALWAYS_INLINE uint64_t eight_digits(uint32_t number)
{
	uint64_t word = number / 10000 | (uint64_t)(number % 10000) << 32;
	uint64_t high = ((word * 10486) >> 20) & 0x0000007f0000007f;

	word = high | (word - high * 100) << 16;
	high = ((word * 103) >> 10) & 0x000f000f000f000f;
	return high | (word - high * 10) << 8 | EACH_BYTE('0');
}

/* Writes `count` digits, and rubbish in up to seven bytes after them. */
static ALWAYS_INLINE char *put_digits(char *out, uint64_t number, int count)
{
	if (count <= 8) {
		uint64_t word = htole64(eight_digits((uint32_t)number) >> (64 - 8 * count));
		memcpy(out, &word, sizeof(word));
		return out + count;
	}
	for (int i = count; i-- > 0; number /= 10)
		out[i] = (char)('0' + number % 10);
	return out + count;
}

/* Puts a point after the first `whole` of the digits, unless that is all of them. */
static ALWAYS_INLINE char *put_split(char *out, uint64_t digits, int count, int whole)
{
	if (whole == count)
		return put_digits(out, digits, count);
	put_digits(out + 1, digits, count);
	for (int i = 0; i < whole; i++)
		out[i] = out[i + 1];
	out[whole] = '.';
	return out + count + 1;
}

static ALWAYS_INLINE char *put_decimal(char *out, struct decimal number)
{
	int count = count_digits(number.digits);
	int point = count + number.exponent;

	if (point < LOWEST_PLAIN_POINT || point > HIGHEST_PLAIN_POINT) {
		uint64_t exponent = (uint64_t)abs(point - 1);
		out = put_split(out, number.digits, count, 1);
		*out++ = 'e';
		*out = '-';
		return put_digits(out + (point < 0), exponent, count_digits(exponent));
	}
	if (point <= 0) {
		memset(out, '0', 8);
		out[1] = '.';
		return put_digits(out + 2 - point, number.digits, count);
	}
	if (point < count)
		return put_split(out, number.digits, count, point);
	memset(put_digits(out, number.digits, count), '0', HIGHEST_PLAIN_POINT);
	return out + point;
}

/* What put_decimal writes. */
static ALWAYS_INLINE int decimal_size(struct decimal number)
{
	int count = count_digits(number.digits);
	int point = count + number.exponent;

	if (point < LOWEST_PLAIN_POINT || point > HIGHEST_PLAIN_POINT)
		return count + (count > 1) + 1 + (point < 0) +
		       count_digits((uint64_t)abs(point - 1));
	if (number.exponent >= 0)
		return point;
	return count + 1 + (point <= 0 ? 1 - point : 0);
}

/* Whole numbers are their own digits while every one of them is a float32. */
static ALWAYS_INLINE struct decimal float_decimal(float magnitude)
{
	if (magnitude <= 0x1p24F && (float)(int32_t)magnitude == magnitude)
		return (struct decimal){(uint64_t)(int32_t)magnitude, 0};
	return shortest_float(magnitude);
}

/*
 * The text of what has no digits to work out. Minus zero has a point because many readers take -0
 * for the integer 0. Only a damaged store holds a number that is not finite.
 */
static size_t put_special(char *out, double value)
{
	return (size_t)(stpcpy(out, value == 0 ? "-0.0" : "null") - out);
}

/* By its bits, since a test for zero would be a coin toss in a sparse vector. */
static ALWAYS_INLINE bool is_special(float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits == 0x80000000 || (bits & 0x7f800000) == 0x7f800000;
}

size_t decimal_print_float(char out[DECIMAL_SIZE], float value)
{
	if (is_special(value))
		return put_special(out, value);
	*out = '-';
	return (size_t)(put_decimal(out + (value < 0), float_decimal(fabsf(value))) - out);
}

/* Whether a fraction, in units of 2^-32, is less than `reach` from a whole number. */
static ALWAYS_INLINE bool is_near_whole(uint32_t fraction, uint32_t reach)
{
	return fraction + reach < 2 * reach;
}

/*
 * The size of the usual member of a vector, one with many digits and no exponent, or else 0. Every
 * write needs this for each value, so it does without the digits: with `scale` as in
 * shortest_float, a decimal place can go if the value, scaled to the place before, is within half a
 * gap of a whole number. Only the fraction tells that, and it fits exactly in 32 bits.
 */
static ALWAYS_INLINE unsigned usual_float_size(float value)
{
	static const uint32_t powers_of_five[] = {1,	5,     25,    125,    625,
						  3125, 15625, 78125, 390625, 1953125};
	float magnitude = fabsf(value);
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	if (!(magnitude >= 1e-4F && magnitude < 0x1p17F) || (bits & 0x7fffff) == 0)
		return 0;

	int binary = (int)(bits >> 23 & 0xff) - 150;
	int places = -((binary * 1233) >> 12) - 3; /* three fewer than `scale` */
	uint32_t reach = powers_of_five[places] << (31 + binary + places);
	uint32_t fraction = ((bits & 0x7fffff) | 0x800000) * 2 * reach;

	if (is_near_whole(fraction, reach))
		return 0;
	places += 3 - is_near_whole(fraction * 10, reach * 10) -
		  is_near_whole(fraction * 100, reach * 100);
	return (bits >> 31) + (unsigned)(count_digits((uint32_t)magnitude) + 1 + places);
}

static ALWAYS_INLINE size_t any_float_size(float value)
{
	char unused[DECIMAL_SIZE];

	if (is_special(value))
		return put_special(unused, value);
	return (size_t)decimal_size(float_decimal(fabsf(value))) + (value < 0);
}

#ifdef __x86_64__
#include <immintrin.h>

#define LANES 8
/* A comparison of these gives -1 in each lane where it holds. */
typedef uint32_t lanes __attribute__((vector_size(LANES * sizeof(uint32_t))));
typedef int32_t signed_lanes __attribute__((vector_size(sizeof(lanes))));
typedef float float_lanes __attribute__((vector_size(sizeof(lanes))));

/* usual_float_size, step for step, of eight values. */
__attribute__((target("avx2"))) static ALWAYS_INLINE signed_lanes usual_sizes(lanes bits)
{
	const lanes powers_of_25 = {1, 25, 625, 15625, 390625};
	float_lanes magnitude = (float_lanes)(bits & 0x7fffffff);
	signed_lanes binary = (signed_lanes)(bits >> 23 & 0xff) - 150;
	signed_lanes places = -((binary * 1233) >> 12) - 3;
	lanes power =
		(lanes)_mm256_permutevar8x32_epi32((__m256i)powers_of_25, (__m256i)(places >> 1));

	power += power << 2 & (lanes)((places & 1) == 1);

	lanes reach = (lanes)_mm256_sllv_epi32((__m256i)power, (__m256i)(31 + binary + places));
	lanes fraction = ((bits & 0x7fffff) | 0x800000) * 2 * reach;
	signed_lanes is_usual = (magnitude >= 1e-4F) & (magnitude < 0x1p17F) &
				((bits & 0x7fffff) != 0) & (fraction + reach >= 2 * reach);
	signed_lanes digits = 1 - (magnitude >= 10) - (magnitude >= 100) - (magnitude >= 1e3F) -
			      (magnitude >= 1e4F) - (magnitude >= 1e5F);

	places += 3 + ((fraction + reach) * 10 < reach * 20) +
		  ((fraction + reach) * 100 < reach * 200);
	return is_usual & ((signed_lanes)(bits >> 31) + digits + 1 + places);
}

/* The count is a multiple of LANES. */
__attribute__((target("avx2"))) static size_t floats_size_wide(const float *values, size_t count)
{
	__m256i sums = _mm256_setzero_si256();
	size_t size = 0;

	for (size_t i = 0; i < count; i += LANES) {
		signed_lanes sizes =
			usual_sizes((lanes)_mm256_loadu_si256((const void *)(values + i)));

		sums += _mm256_sad_epu8((__m256i)sizes, _mm256_setzero_si256());
		for (int rest = _mm256_movemask_ps((__m256)(sizes == 0)); rest; rest &= rest - 1)
			size += any_float_size(values[i + (size_t)__builtin_ctz((unsigned)rest)]);
	}
	return size + (size_t)(sums[0] + sums[1] + sums[2] + sums[3]);
}
#endif

size_t decimal_floats_size(const float *values, size_t count)
{
	size_t size = 0;
	size_t done = 0;

#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2")) {
		done = count / LANES * LANES;
		size = floats_size_wide(values, done);
	}
#endif
	for (; done < count; done++) {
		unsigned usual = usual_float_size(values[done]);

		size += usual ? usual : any_float_size(values[done]);
	}
	return size;
}

size_t decimal_print_double(char out[DECIMAL_SIZE], double value)
{
	if (!isfinite(value) || (value == 0 && signbit(value)))
		return put_special(out, value);
	*out = '-';
	struct decimal number =
		value == 0 ? (struct decimal){0} : shortest_by_trial(fabs(value), false);
	char *end = put_decimal(out + (value < 0), number);
	if (number.exponent >= 0 && !memchr(out, 'e', (size_t)(end - out)))
		end = stpcpy(end, ".0");
	return (size_t)(end - out);
}
