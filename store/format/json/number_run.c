/*
 * Numbers differ in sign and length at random, so a loop over their bytes spends its time on
 * mispredicted branches. Here 64 bytes become a bit mask for each kind of byte, the grammar is
 * checked on the masks, and each number is converted without waiting for the one before.
 */
#include "store/format/json/number_run.h"

#include "store/format/json/decimal.h"
#include "store/format/json/words.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define WINDOW 64
#define KEPT_BYTES 16 /* of a number: the rest seldom changes a float32 */

typedef unsigned char bytes __attribute__((vector_size(16)));
typedef signed char flags __attribute__((vector_size(16)));

/* A bit for each byte. */
struct window {
	uint64_t digits, minuses, commas;
	uint64_t firsts; /* the first digit of each number that was checked */
	unsigned size;	 /* of those numbers, through the last comma */
};

static inline uint64_t mask_of(flags set)
{
#ifdef __SSE2__
	return (uint64_t)_mm_movemask_epi8((__m128i)set);
#else
	const uint64_t gather = 0x0102040810204080;
	uint64_t low = word_load((const char *)&set) & EACH_BYTE(1);
	uint64_t high = word_load((const char *)&set + 8) & EACH_BYTE(1);

	return (low * gather) >> 56 | (high * gather) >> 56 << 8;
#endif
}

static inline uint64_t bytes_within(const char *at, unsigned char lowest, unsigned char highest)
{
	uint64_t mask = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < WINDOW; i += sizeof(bytes)) {
		bytes part;
		memcpy(&part, at + i, sizeof(part));
		mask |= mask_of(part - lowest <= (unsigned char)(highest - lowest)) << i;
	}
	return mask;
}

static ALWAYS_INLINE struct window look(const char *at)
{
	struct window window = {
		.digits = bytes_within(at, '0', '9'),
		.minuses = bytes_within(at, '-', '-'),
		.commas = bytes_within(at, ',', ','),
	};
	uint64_t zeros = bytes_within(at, '0', '0');
	uint64_t points = bytes_within(at, '.', '.');
	uint64_t starts = window.commas << 1 | 1;
	uint64_t spaces = bytes_within(at, ' ', ' ') & starts;

	/*
	 * Adding a bit to a mask that has it moves it on; adding it to a run moves it past the run.
	 */
	starts = (starts & ~spaces) | spaces << 1;
	uint64_t signs = window.minuses & starts;
	uint64_t firsts = (starts & ~signs) | signs << 1;
	points &= window.digits + firsts;

	uint64_t faults = ~(window.digits | window.commas | spaces | signs | points) |
			  ((firsts | points << 1) & ~window.digits) |
			  ((firsts & zeros) << 1 & window.digits);
	uint64_t sound_commas = window.commas & (faults - 1) & ~faults;
	if (sound_commas) {
		int unused = __builtin_clzll(sound_commas);
		window.size = WINDOW - (unsigned)unused;
		window.firsts = firsts & UINT64_MAX >> unused;
	}
	return window;
}

const char *number_run_skip(const char *at, const char *end)
{
	for (unsigned size = 1; size && end - at >= WINDOW; at += size)
		size = look(at).size;
	return at;
}

/*
 * The number of `size` bytes, `whole` of them before any point. False unless all that could follow
 * the bytes it looks at, with the rounding error too, gives one float32.
 */
static ALWAYS_INLINE bool convert(const char *at, unsigned whole, unsigned size, float *value)
{
	static const char nibbles[2 * KEPT_BYTES] = {15, 15, 15, 15, 15, 15, 15, 15,
						     15, 15, 15, 15, 15, 15, 15, 15};
	const char *kept = nibbles + KEPT_BYTES - (size < KEPT_BYTES ? size : KEPT_BYTES);
	uint64_t high = word_load(at) & word_load(kept);
	uint64_t low = word_load(at + 8) & word_load(kept + 8);

	if (whole >= 8)
		return false;
	/* The whole digits move up over the point. */
	uint64_t before = (UINT64_C(1) << 8 * whole) - 1;
	high = (high & before) << 8 | (high & ~before << 8);

	int64_t digits = (int64_t)word_value(high) * 100000000 + word_value(low);
	double scale = decimal_power((int)whole + 1 - KEPT_BYTES);
	*value = (float)((double)digits * (scale * (1 - 0x1p-50)));
	return *value == (float)((double)(digits + (size > KEPT_BYTES)) * (scale * (1 + 0x1p-50)));
}

const char *number_run_parse(const char *at, const char *end, float *values, size_t *count,
			     size_t room)
{
	float *out = values + *count;

	while (end - at >= WINDOW + KEPT_BYTES && values + room - out > WINDOW / 2) {
		struct window window = look(at);
		if (window.size == 0)
			break;
		for (uint64_t rest = window.firsts; rest; rest &= rest - 1) {
			int first = __builtin_ctzll(rest);
			unsigned whole = (unsigned)__builtin_ctzll(~window.digits >> first);
			unsigned size = (unsigned)__builtin_ctzll(window.commas >> first);

			if (!convert(at + first, whole, size, out))
				decimal_parse_float(at + first, end, out);
			*out = decimal_signed(*out, window.minuses << 1 >> first & 1);
			out++;
		}
		at += window.size;
	}
	*count = (size_t)(out - values);
	return at;
}
