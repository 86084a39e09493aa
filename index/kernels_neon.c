/* Kernels for 64-bit ARM, with and without the dot-product instructions. */
#ifdef __aarch64__

#include "index/kernels_shared.h"

#include <arm_neon.h>
#include <sys/auxv.h>

static bool has_neon(void)
{
	return getauxval(AT_HWCAP) & HWCAP_ASIMD;
}

static bool has_dot_product(void)
{
	return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
}

/* Two products of codes fit 16 bits. */
static inline int32x4_t add_widened(int32x4_t sums, int8x16_t a, int8x16_t b)
{
	return vpadalq_s16(sums, vmlal_high_s8(vmull_s8(vget_low_s8(a), vget_low_s8(b)), a, b));
}

/* In assembly, because some compilers offer the intrinsic only if the whole file may use it. */
static inline int32x4_t add_dotted(int32x4_t sums, int8x16_t a, int8x16_t b)
{
	__asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
		: "+w"(sums)
		: "w"(a), "w"(b));
	return sums;
}

__attribute__((always_inline)) static inline int32_t
sum_blocks(const int8_t *a, const int8_t *b, size_t length,
	   int32x4_t (*add)(int32x4_t, int8x16_t, int8x16_t))
{
	int32x4_t even = vdupq_n_s32(0), odd = even;
	size_t at = 0;

	for (; at + 32 <= length; at += 32) {
		even = add(even, vld1q_s8(a + at), vld1q_s8(b + at));
		odd = add(odd, vld1q_s8(a + at + 16), vld1q_s8(b + at + 16));
	}
	if (at < length)
		even = add(even, vld1q_s8(a + at), vld1q_s8(b + at));
	return vaddvq_s32(vaddq_s32(even, odd));
}

static int32_t dot_codes_widened(const int8_t *a, const int8_t *b, size_t length)
{
	return sum_blocks(a, b, length, add_widened);
}

static int32_t dot_codes_dotted(const int8_t *a, const int8_t *b, size_t length)
{
	return sum_blocks(a, b, length, add_dotted);
}

const struct kernels kernels_neon = {
	.name = "neon",
	.supported = has_neon,
	.dot_codes = dot_codes_widened,
	SHARED_KERNELS,
};

const struct kernels kernels_neon_dot = {
	.name = "neon-dot",
	.supported = has_dot_product,
	.dot_codes = dot_codes_dotted,
	SHARED_KERNELS,
};

#endif
