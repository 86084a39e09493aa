/* Kernels for 64-bit ARM, with and without the dot-product instructions. */
#ifdef __aarch64__

#include "index/codes/kernels_shared.h"

#include <arm_neon.h>
#include <sys/auxv.h>

/* The sums of a part of a tile that is this small stay in registers. */
#define SMALL_ROWS (TILE_ROWS / 2)
#define SMALL_COLUMNS (TILE_COLUMNS / 2)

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

		prefetch_ahead_of(planes, i);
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

__attribute__((always_inline)) static inline void
dot_fields(const int8_t *components, const struct planes *planes, unsigned bits, int32_t *dots,
	   int32x4_t (*add)(int32x4_t, int8x16_t, int8x16_t))
{
	const uint8x16_t mask = vdupq_n_u8((uint8_t)((1U << bits) - 1));
	const int8x16_t down = vdupq_n_s8((int8_t) - (int)bits);

	for (size_t i = 0; i < planes->count; i++) {
		const int8_t *next = components;
		int32x4_t sums = vdupq_n_s32(0);

		prefetch_ahead_of(planes, i);
		for (size_t at = 0; at < planes->size; at += PLANE_BLOCK) {
			uint8x16_t block = vld1q_u8(plane_at(planes, i) + at);

			for (unsigned shift = 0; shift < 8; shift += bits, next += PLANE_BLOCK) {
				sums = add(sums, vreinterpretq_s8_u8(vandq_u8(block, mask)),
					   vld1q_s8(next));
				block = vshlq_u8(block, down);
			}
		}
		dots[i] = vaddvq_s32(sums);
	}
}

__attribute__((always_inline)) static inline void
dot_small_tile(const uint8_t *const *rows, const uint8_t *columns, size_t length, int32_t *dots,
	       size_t stride, int32x4_t (*add)(int32x4_t, int8x16_t, int8x16_t))
{
	int32x4_t sums[SMALL_ROWS][SMALL_COLUMNS] = {0};

	for (size_t at = 0; at < length; at += sizeof(int8x16_t))
		for (size_t row = 0; row < SMALL_ROWS; row++)
			for (size_t i = 0; i < SMALL_COLUMNS; i++)
				sums[row][i] =
					add(sums[row][i], vld1q_s8((const int8_t *)rows[row] + at),
					    vld1q_s8((const int8_t *)columns + i * length + at));
	for (size_t row = 0; row < SMALL_ROWS; row++)
		for (size_t i = 0; i < SMALL_COLUMNS; i++)
			dots[row * stride + i] = vaddvq_s32(sums[row][i]);
}

__attribute__((always_inline)) static inline void
dot_tile(const struct tile *tile, int32_t *dots, size_t stride,
	 int32x4_t (*add)(int32x4_t, int8x16_t, int8x16_t))
{
	for (size_t column = 0; column < tile->column_count; column += SMALL_COLUMNS)
		for (size_t row = 0; row < tile->row_count; row += SMALL_ROWS)
			dot_small_tile(tile->rows + row, tile->columns + column * tile->length,
				       tile->length, dots + row * stride + column, stride, add);
}

static void dot_planes_widened(const int8_t *components, const struct planes *planes, int32_t *dots)
{
	dot_planes(components, planes, dots, add_widened);
}

static void dot_planes_dotted(const int8_t *components, const struct planes *planes, int32_t *dots)
{
	dot_planes(components, planes, dots, add_dotted);
}

static void dot_fields_widened(const int8_t *components, const struct planes *planes, unsigned bits,
			       int32_t *dots)
{
	dot_fields(components, planes, bits, dots, add_widened);
}

static void dot_tile_widened(const struct tile *tile, int32_t *dots, size_t stride)
{
	dot_tile(tile, dots, stride, add_widened);
}

static void dot_fields_dotted(const int8_t *components, const struct planes *planes, unsigned bits,
			      int32_t *dots)
{
	dot_fields(components, planes, bits, dots, add_dotted);
}

static void dot_tile_dotted(const struct tile *tile, int32_t *dots, size_t stride)
{
	dot_tile(tile, dots, stride, add_dotted);
}

const struct kernels kernels_neon = {
	.name = "neon",
	.supported = has_neon,
	.dot_planes = dot_planes_widened,
	.dot_fields = dot_fields_widened,
	.dot_tile = dot_tile_widened,
	.find_below = find_below,
	.partition = partition,
	.merge_keys = merge_keys,
	SHARED_KERNELS,
};

const struct kernels kernels_neon_dot = {
	.name = "neon-dot",
	.supported = has_dot_product,
	.dot_planes = dot_planes_dotted,
	.dot_fields = dot_fields_dotted,
	.dot_tile = dot_tile_dotted,
	.find_below = find_below,
	.partition = partition,
	.merge_keys = merge_keys,
	SHARED_KERNELS,
};

#endif
