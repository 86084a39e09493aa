/* Kernels for AVX-512 with VNNI. */
#ifdef __x86_64__

#define TARGET __attribute__((target("avx512f,avx512bw,avx512vl,avx512vnni")))
#include "index/kernels_shared.h"

#include <immintrin.h>

/* The multiply wants one side unsigned: a.b is (a + 128).b less the excess, 128.b. */
struct sums {
	__m512i lifted, excess;
};

static bool supported(void)
{
	return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
	       __builtin_cpu_supports("avx512vnni");
}

TARGET static inline struct sums add_products(struct sums sums, __m512i a, __m512i b)
{
	const __m512i lift = _mm512_set1_epi8(INT8_MIN);

	return (struct sums){_mm512_dpbusd_epi32(sums.lifted, _mm512_xor_si512(a, lift), b),
			     _mm512_dpbusd_epi32(sums.excess, lift, b)};
}

TARGET static int32_t dot_codes(const int8_t *a, const int8_t *b, size_t length)
{
	struct sums even = {_mm512_setzero_si512(), _mm512_setzero_si512()}, odd = even;
	size_t at = 0;

	for (; at + 128 <= length; at += 128) {
		even = add_products(even, _mm512_loadu_si512(a + at), _mm512_loadu_si512(b + at));
		odd = add_products(odd, _mm512_loadu_si512(a + at + 64),
				   _mm512_loadu_si512(b + at + 64));
	}
	if (at + 64 <= length) {
		even = add_products(even, _mm512_loadu_si512(a + at), _mm512_loadu_si512(b + at));
		at += 64;
	}
	if (at < length) {
		__mmask64 rest = (UINT64_C(1) << (length - at)) - 1;

		odd = add_products(odd, _mm512_maskz_loadu_epi8(rest, a + at),
				   _mm512_maskz_loadu_epi8(rest, b + at));
	}
	return _mm512_reduce_add_epi32(_mm512_add_epi32(_mm512_sub_epi32(even.lifted, even.excess),
							_mm512_sub_epi32(odd.lifted, odd.excess)));
}

const struct kernels kernels_avx512 = {
	.name = "avx512",
	.supported = supported,
	.dot_codes = dot_codes,
	SHARED_KERNELS,
};

#endif
