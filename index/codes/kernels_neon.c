/* Kernels for 64-bit ARM, with and without the dot-product instructions. */
#ifdef __aarch64__

#include "index/codes/kernels_shared.h"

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

__attribute__((always_inline)) static inline void
dot_planes(const int8_t *components, const struct planes *planes, int32_t *dots,
	   int32x4_t (*add)(int32x4_t, int8x16_t, int8x16_t))
{
	size_t size = planes->size;

	for (size_t i = 0; i < planes->count; i++) {
		const uint8_t *plane = plane_at(planes, i);
		int32x4_t lower = vdupq_n_s32(0), upper = lower;

		for (size_t at = 0; at < size; at += 16) {
			uint8x16_t bytes = vld1q_u8(plane + at);

			lower = add(lower, vreinterpretq_s8_u8(vandq_u8(bytes, vdupq_n_u8(0xf))),
				    vld1q_s8(components + at));
			upper = add(upper, vreinterpretq_s8_u8(vshrq_n_u8(bytes, 4)),
				    vld1q_s8(components + size + at));
		}
		dots[i] = vaddvq_s32(vaddq_s32(lower, upper));
	}
}

static void dot_planes_widened(const int8_t *components, const struct planes *planes, int32_t *dots)
{
	dot_planes(components, planes, dots, add_widened);
}

static void dot_planes_dotted(const int8_t *components, const struct planes *planes, int32_t *dots)
{
	dot_planes(components, planes, dots, add_dotted);
}

const struct kernels kernels_neon = {
	.name = "neon",
	.supported = has_neon,
	.dot_planes = dot_planes_widened,
	SHARED_KERNELS,
};

const struct kernels kernels_neon_dot = {
	.name = "neon-dot",
	.supported = has_dot_product,
	.dot_planes = dot_planes_dotted,
	SHARED_KERNELS,
};

#endif
