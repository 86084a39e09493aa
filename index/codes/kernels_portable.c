/* Kernels in plain C: the fallback, and the reference for the others. */
#include "index/codes/kernels_shared.h"

static bool supported(void)
{
	return true;
}

static void dot_planes(const int8_t *components, const struct planes *planes, int32_t *dots)
{
	size_t size = planes->size;

	for (size_t i = 0; i < planes->count; i++) {
		const uint8_t *plane = plane_at(planes, i);
		int32_t sum = 0;

		prefetch_ahead_of(planes, i);
		for (size_t at = 0; at < size; at++)
			sum += (int16_t)(components[at] * (plane[at] & 0xf) +
					 components[size + at] * (plane[at] >> 4));
		dots[i] = sum;
	}
}

static void dot_fields(const int8_t *components, const struct planes *planes, unsigned bits,
		       int32_t *dots)
{
	uint8_t fields[8 * PLANE_BLOCK];
	size_t per_block = (size_t)8 / bits * PLANE_BLOCK;

	for (size_t i = 0; i < planes->count; i++) {
		const int8_t *next = components;
		int32_t sum = 0;

		prefetch_ahead_of(planes, i);
		for (size_t at = 0; at < planes->size; at += PLANE_BLOCK, next += per_block) {
			unpack_fields(plane_at(planes, i) + at, PLANE_BLOCK, bits, fields);
			for (size_t j = 0; j < per_block; j++)
				sum += (int16_t)(next[j] * fields[j]);
		}
		dots[i] = sum;
	}
}

static void dot_tile(const struct tile *tile, int32_t *dots, size_t stride)
{
	for (size_t row = 0; row < tile->row_count; row++) {
		for (size_t column = 0; column < tile->column_count; column++) {
			const uint8_t *a = tile->rows[row],
				      *b = tile->columns + column * tile->length;
			int32_t sum = 0;

			for (size_t i = 0; i < tile->length; i++)
				sum += a[i] * b[i];
			dots[row * stride + column] = sum;
		}
	}
}

const struct kernels kernels_portable = {
	.name = "portable",
	.supported = supported,
	.dot_planes = dot_planes,
	.dot_fields = dot_fields,
	.dot_tile = dot_tile,
	.find_below = find_below,
	.partition = partition,
	.merge_keys = merge_keys,
	SHARED_KERNELS,
};
