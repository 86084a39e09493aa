/* Kernels for AVX2. */
#ifdef __x86_64__

#define TARGET __attribute__((target("avx2")))
#define REGISTER_SIZE 32
#include "index/codes/kernels_shared.h"

#include <immintrin.h>

static bool supported(void)
{
	return __builtin_cpu_supports("avx2");
}

/*
 * Each 16-bit lane is a sum of four products of a nibble and a component. Two such sums can be
 * added without overflow.
 */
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

/* The sums for two planes, which share each load of the components. */
struct pair {
	__m256i a, b;
};

TARGET static inline struct pair pair_products(const uint8_t *a, const uint8_t *b,
					       const int8_t *components, size_t size, size_t at)
{
	__m256i first = load(components + at), second = load(components + size + at);

	return (struct pair){products(load(a + at), first, second),
			     products(load(b + at), first, second)};
}

TARGET static inline struct pair dot_pair(const int8_t *components, const struct planes *planes,
					  size_t i)
{
	const uint8_t *a = plane_at(planes, i), *b = plane_at_or_last(planes, i + 1);
	const uint8_t *next_a = plane_at_or_last(planes, i + 2),
		      *next_b = plane_at_or_last(planes, i + 3);
	struct pair sums = {_mm256_setzero_si256(), _mm256_setzero_si256()};
	size_t size = planes->size, at = 0;

	for (; at + 64 <= size; at += 64) {
		struct pair early = pair_products(a, b, components, size, at);
		struct pair late = pair_products(a, b, components, size, at + 32);

		__builtin_prefetch(next_a + at);
		__builtin_prefetch(next_b + at);
		sums.a = add_widened(sums.a, _mm256_add_epi16(early.a, late.a));
		sums.b = add_widened(sums.b, _mm256_add_epi16(early.b, late.b));
	}
	for (; at < size; at += PLANE_BLOCK) {
		__m256i first = load_half(components + at),
			second = load_half(components + size + at);

		sums.a = add_widened(sums.a, products(load_half(a + at), first, second));
		sums.b = add_widened(sums.b, products(load_half(b + at), first, second));
	}
	return sums;
}

TARGET static void dot_planes(const int8_t *components, const struct planes *planes, int32_t *dots)
{
	for (size_t i = 0; i < planes->count; i += 2) {
		struct pair sums = dot_pair(components, planes, i);
		__m256i both = _mm256_hadd_epi32(sums.a, sums.b);
		__m128i sum = _mm_add_epi32(_mm256_castsi256_si128(both),
					    _mm256_extracti128_si256(both, 1));

		sum = _mm_hadd_epi32(sum, sum);
		dots[i] = _mm_cvtsi128_si32(sum);
		if (i + 1 < planes->count)
			dots[i + 1] = _mm_extract_epi32(sum, 1);
	}
}

const struct kernels kernels_avx2 = {
	.name = "avx2",
	.supported = supported,
	.dot_planes = dot_planes,
	SHARED_KERNELS,
};

#endif
