/* Kernels for AVX-512, with and without VNNI. */
#ifdef __x86_64__

#define TARGET __attribute__((target("avx512f,avx512bw,avx512vl")))
#define TARGET_VNNI __attribute__((target("avx512f,avx512bw,avx512vl,avx512vnni")))
#define REGISTER_SIZE 64
#include "index/kernels_shared.h"

#include <immintrin.h>

struct sums {
	__m512i lower, upper;
};

typedef struct sums adder(struct sums sums, __m512i plane, __m512i first, __m512i second);

static bool has_avx512(void)
{
	return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
}

static bool has_vnni(void)
{
	return has_avx512() && __builtin_cpu_supports("avx512vnni");
}

/* Four products of a nibble and a code fit 16 bits. All go to the lower sums. */
TARGET static inline struct sums add_widened(struct sums sums, __m512i plane, __m512i first,
					     __m512i second)
{
	const __m512i nibble = _mm512_set1_epi8(0xf);
	__m512i fours = _mm512_add_epi16(
		_mm512_maddubs_epi16(nibble & plane, first),
		_mm512_maddubs_epi16(nibble & _mm512_srli_epi16(plane, 4), second));

	sums.lower = _mm512_add_epi32(sums.lower, _mm512_madd_epi16(fours, _mm512_set1_epi16(1)));
	return sums;
}

/* The upper nibbles are multiplied where they lie, so their sums are 16 times too large. */
TARGET_VNNI static inline struct sums add_dotted(struct sums sums, __m512i plane, __m512i first,
						 __m512i second)
{
	const __m512i nibble = _mm512_set1_epi8(0xf);

	return (struct sums){
		_mm512_dpbusd_epi32(sums.lower, _mm512_and_si512(nibble, plane), first),
		_mm512_dpbusd_epi32(sums.upper, _mm512_andnot_si512(nibble, plane), second)};
}

TARGET __attribute__((always_inline)) static inline void
dot_planes(const int8_t *codes, const struct planes *planes, int32_t *dots, adder *add)
{
	size_t size = planes->size, whole = size / 64 * 64;
	__mmask64 rest = (UINT64_C(1) << (size - whole)) - 1;
	__m512i first_rest = _mm512_maskz_loadu_epi8(rest, codes + whole);
	__m512i second_rest = _mm512_maskz_loadu_epi8(rest, codes + size + whole);

	for (size_t i = 0; i < planes->count; i++) {
		const uint8_t *plane = plane_at(planes, i);
		struct sums sums = {_mm512_setzero_si512(), _mm512_setzero_si512()};

		if (rest)
			sums = add(sums, _mm512_maskz_loadu_epi8(rest, plane + whole), first_rest,
				   second_rest);
		for (size_t at = 0; at < whole; at += 64)
			sums = add(sums, _mm512_loadu_si512(plane + at),
				   _mm512_loadu_si512(codes + at),
				   _mm512_loadu_si512(codes + size + at));
		dots[i] = _mm512_reduce_add_epi32(
			_mm512_add_epi32(sums.lower, _mm512_srai_epi32(sums.upper, 4)));
	}
}

TARGET static void dot_planes_widened(const int8_t *codes, const struct planes *planes,
				      int32_t *dots)
{
	dot_planes(codes, planes, dots, add_widened);
}

TARGET_VNNI static void dot_planes_dotted(const int8_t *codes, const struct planes *planes,
					  int32_t *dots)
{
	dot_planes(codes, planes, dots, add_dotted);
}

const struct kernels kernels_avx512 = {
	.name = "avx512",
	.supported = has_avx512,
	.dot_planes = dot_planes_widened,
	SHARED_KERNELS,
};

const struct kernels kernels_avx512_vnni = {
	.name = "avx512-vnni",
	.supported = has_vnni,
	.dot_planes = dot_planes_dotted,
	SHARED_KERNELS,
};

#endif
