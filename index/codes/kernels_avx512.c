/* Kernels for AVX-512 with VNNI. */
#ifdef __x86_64__

#define TARGET __attribute__((target("avx512f,avx512bw,avx512vl,avx512vnni")))
#include "index/codes/kernels_avx2.h"
#include "index/codes/kernels_shared.h"

#include <immintrin.h>

/*
 * The upper nibbles are multiplied without being shifted down, so their sums are 16 times too
 * large.
 */
struct sums {
	__m512i lower, upper;
};

static bool supported(void)
{
	return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
	       __builtin_cpu_supports("avx512vnni");
}

TARGET static inline struct sums add_products(struct sums sums, __m512i plane, __m512i first,
					      __m512i second)
{
	const __m512i nibble = _mm512_set1_epi8(0xf);

	return (struct sums){
		_mm512_dpbusd_epi32(sums.lower, _mm512_and_si512(nibble, plane), first),
		_mm512_dpbusd_epi32(sums.upper, _mm512_andnot_si512(nibble, plane), second)};
}

TARGET static void dot_planes(const int8_t *components, const struct planes *planes, int32_t *dots)
{
	size_t size = planes->size, whole = size / 64 * 64;
	__mmask64 rest = (UINT64_C(1) << (size - whole)) - 1;
	__m512i first_rest = _mm512_maskz_loadu_epi8(rest, components + whole);
	__m512i second_rest = _mm512_maskz_loadu_epi8(rest, components + size + whole);

	for (size_t i = 0; i < planes->count; i++) {
		const uint8_t *plane = plane_at(planes, i);
		struct sums sums = {_mm512_setzero_si512(), _mm512_setzero_si512()};

		prefetch_ahead_of(planes, i);
		if (rest)
			sums = add_products(sums, _mm512_maskz_loadu_epi8(rest, plane + whole),
					    first_rest, second_rest);
		for (size_t at = 0; at < whole; at += 64)
			sums = add_products(sums, _mm512_loadu_si512(plane + at),
					    _mm512_loadu_si512(components + at),
					    _mm512_loadu_si512(components + size + at));
		dots[i] = _mm512_reduce_add_epi32(
			_mm512_add_epi32(sums.lower, _mm512_srai_epi32(sums.upper, 4)));
	}
}

const struct kernels kernels_avx512 = {
	.name = "avx512",
	.supported = supported,
	.dot_planes = dot_planes,
	.dot_fields = avx2_dot_fields,
	.dot_tile = avx2_dot_tile,
	.find_below = avx2_find_below,
	.merge_keys = avx2_merge_keys,
	SHARED_KERNELS,
};

#endif
