/* Kernels for AVX2. */
#ifdef __x86_64__

#define TARGET __attribute__((target("avx2")))
#define REGISTER_SIZE 32
#include "index/kernels_shared.h"

#include <immintrin.h>

static bool supported(void)
{
	return __builtin_cpu_supports("avx2");
}

/* Sums of four products of a nibble and a code. Two of those fit 16 bits together. */
TARGET static inline __m256i products(__m256i plane, __m256i first, __m256i second)
{
	const __m256i nibble = _mm256_set1_epi8(0xf);
	__m256i low = _mm256_and_si256(plane, nibble);
	__m256i high = _mm256_and_si256(_mm256_srli_epi16(plane, 4), nibble);

	return _mm256_add_epi16(_mm256_maddubs_epi16(low, first),
				_mm256_maddubs_epi16(high, second));
}

TARGET static inline __m256i add_widened(__m256i sums, __m256i narrow)
{
	return _mm256_add_epi32(sums, _mm256_madd_epi16(narrow, _mm256_set1_epi16(1)));
}

TARGET static inline __m256i load(const void *bytes)
{
	return _mm256_loadu_si256(bytes);
}

TARGET static inline __m256i load_half(const void *bytes)
{
	return _mm256_zextsi128_si256(_mm_loadu_si128(bytes));
}

TARGET static inline __m256i products_at(const uint8_t *plane, const int8_t *codes, size_t size,
					 size_t at)
{
	return products(load(plane + at), load(codes + at), load(codes + size + at));
}

TARGET static void dot_planes(const int8_t *codes, const struct planes *planes, int32_t *dots)
{
	size_t size = planes->size;

	for (size_t i = 0; i < planes->count; i++) {
		const uint8_t *plane = plane_at(planes, i), *next = plane_after(planes, i);
		__m256i sums = _mm256_setzero_si256();
		size_t at = 0;

		for (; at + 64 <= size; at += 64) {
			__builtin_prefetch(next + at);
			sums = add_widened(
				sums, _mm256_add_epi16(products_at(plane, codes, size, at),
						       products_at(plane, codes, size, at + 32)));
		}
		for (; at < size; at += PLANE_BLOCK)
			sums = add_widened(sums,
					   products(load_half(plane + at), load_half(codes + at),
						    load_half(codes + size + at)));

		__m128i sum = _mm_add_epi32(_mm256_castsi256_si128(sums),
					    _mm256_extracti128_si256(sums, 1));
		sum = _mm_add_epi32(sum, _mm_unpackhi_epi64(sum, sum));
		dots[i] = _mm_cvtsi128_si32(sum) + _mm_extract_epi32(sum, 1);
	}
}

const struct kernels kernels_avx2 = {
	.name = "avx2",
	.supported = supported,
	.dot_planes = dot_planes,
	SHARED_KERNELS,
};

#endif
