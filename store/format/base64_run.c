#include "store/format/base64_run.h"

#include <endian.h>

static size_t decode_narrow(struct span text, uint8_t *out)
{
	/* One more than each digit's value. */
#define RUN_2(c, value) [c] = (value), [(c) + 1] = (value) + 1
#define RUN_8(c, v)                                                                                \
	RUN_2(c, v), RUN_2((c) + 2, (v) + 2), RUN_2((c) + 4, (v) + 4), RUN_2((c) + 6, (v) + 6)
#define RUN_26(c, v)                                                                               \
	RUN_8(c, v), RUN_8((c) + 8, (v) + 8), RUN_8((c) + 16, (v) + 16), RUN_2((c) + 24, (v) + 24)
	static const uint8_t values[256] = {RUN_26('A', 1), RUN_26('a', 27), RUN_8('0', 53),
					    RUN_2('8', 61), ['+'] = 63,	     ['/'] = 64};
	const uint8_t *at = (const uint8_t *)text.data;
	size_t groups = 0;

	for (; groups < text.size / 4; groups++, at += 4, out += 3) {
		uint32_t bits = (values[at[0]] - 1U) << 18 | (values[at[1]] - 1U) << 12 |
				(values[at[2]] - 1U) << 6 | (values[at[3]] - 1U);
		if (bits >> 24)
			break;
		bits = htobe32(bits << 8);
		memcpy(out, &bits, sizeof(bits));
	}
	return groups;
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

AVX2 static inline __m256i within(__m256i text, char first, char last)
{
	return _mm256_cmpgt_epi8(text, _mm256_set1_epi8((char)(first - 1))) &
	       _mm256_cmpgt_epi8(_mm256_set1_epi8((char)(last + 1)), text);
}

AVX2 static inline __m256i where(__m256i mask, char value)
{
	return mask & _mm256_set1_epi8(value);
}

/* Eight groups a step. A step stores four bytes too many, so it leaves the last two groups. */
AVX2 static size_t decode_wide(struct span text, uint8_t *out)
{
	const __m256i order = _mm256_broadcastsi128_si256(
		_mm_setr_epi8(2, 1, 0, 6, 5, 4, 10, 9, 8, 14, 13, 12, 0, 0, 0, 0));
	size_t groups = 0;

	for (; groups + 10 <= text.size / 4; groups += 8) {
		__m256i digits = _mm256_loadu_si256((const void *)(text.data + 4 * groups));
		/* What each digit is from its value, which for no digit is 0. */
		__m256i shift = where(within(digits, 'A', 'Z'), -'A') |
				where(within(digits, 'a', 'z'), 26 - 'a') |
				where(within(digits, '0', '9'), 52 - '0') |
				where(within(digits, '+', '+'), 62 - '+') |
				where(within(digits, '/', '/'), 63 - '/');

		if (_mm256_movemask_epi8(_mm256_cmpeq_epi8(shift, _mm256_setzero_si256())))
			break;

		__m256i twelves = _mm256_maddubs_epi16(_mm256_add_epi8(digits, shift),
						       _mm256_set1_epi16(1 << 8 | 1 << 6));
		__m256i bytes = _mm256_shuffle_epi8(
			_mm256_madd_epi16(twelves, _mm256_set1_epi32(1 << 16 | 1 << 12)), order);
		_mm_storeu_si128((void *)(out + 3 * groups), _mm256_castsi256_si128(bytes));
		_mm_storeu_si128((void *)(out + 3 * groups + 12),
				 _mm256_extracti128_si256(bytes, 1));
	}
	return groups;
}
#endif

size_t base64_decode_groups(struct span text, uint8_t *out)
{
	size_t groups = 0;

#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2"))
		groups = decode_wide(text, out);
#endif
	return groups + decode_narrow((struct span){text.data + 4 * groups, text.size - 4 * groups},
				      out + 3 * groups);
}
