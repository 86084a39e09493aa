/* Kernels for AVX2. */
#ifdef __x86_64__

#define TARGET __attribute__((target("avx2")))
#include "index/kernels_shared.h"

#include <immintrin.h>

static bool supported(void)
{
	return __builtin_cpu_supports("avx2");
}

/* The multiply wants one side unsigned, so a's signs move to b. No pair of codes saturates it. */
TARGET static inline __m256i add_products(__m256i sums, __m256i a, __m256i b)
{
	__m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(a), _mm256_sign_epi8(b, a));

	return _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
}

TARGET static inline __m256i load_half(const int8_t *codes)
{
	return _mm256_zextsi128_si256(_mm_loadu_si128((const void *)codes));
}

TARGET static int32_t dot_codes(const int8_t *a, const int8_t *b, size_t length)
{
	__m256i sums = _mm256_setzero_si256();
	size_t at = 0;

#pragma GCC unroll 2
	for (; at + 32 <= length; at += 32)
		sums = add_products(sums, _mm256_loadu_si256((const void *)(a + at)),
				    _mm256_loadu_si256((const void *)(b + at)));
	if (at < length)
		sums = add_products(sums, load_half(a + at), load_half(b + at));

	__m128i sum =
		_mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
	sum = _mm_add_epi32(sum, _mm_unpackhi_epi64(sum, sum));
	return _mm_cvtsi128_si32(sum) + _mm_extract_epi32(sum, 1);
}

const struct kernels kernels_avx2 = {
	.name = "avx2",
	.supported = supported,
	.dot_codes = dot_codes,
	SHARED_KERNELS,
};

#endif
