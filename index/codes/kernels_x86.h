/* What the AVX2 and AVX-512 kernels share. Each of their files defines TARGET and includes this. */
#pragma once

#include "index/codes/kernels_shared.h"

#include <immintrin.h>

/* Planes that share each load of the components, and the codes to prefetch meanwhile. */
struct plane_group {
	const uint8_t *planes[GROUP_PLANES], *ahead[GROUP_PLANES];
	size_t size, stride;
};

/* Returns the dot product with each plane, whose fields have this many bits. */
typedef __m128i group_kernel(const int8_t *components, const struct plane_group *group, int bits);

/* A kernel prefetches a line of each code for each line of the planes. This does the others. */
__attribute__((always_inline)) static inline void
prefetch_rest_ahead(const struct plane_group *group, size_t done)
{
	for (size_t i = 0; i < GROUP_PLANES; i++) {
		__builtin_prefetch(group->ahead[i] + done);
		__builtin_prefetch(group->ahead[i] + group->stride - 1);
	}
}

TARGET __attribute__((always_inline)) static inline void
dot_in_groups(const int8_t *components, const struct planes *given, int bits, group_kernel *kernel,
	      int32_t *dots)
{
	struct planes planes = *given;
	uint32_t few_slots[GROUP_PLANES];
	int32_t few_dots[GROUP_PLANES], *out = dots;

	if (planes.count == 0)
		return;
	if (planes.count < GROUP_PLANES) {
		for (size_t i = 0; i < GROUP_PLANES; i++)
			few_slots[i] = planes.slots[i < planes.count ? i : 0];
		planes.slots = few_slots;
		planes.count = GROUP_PLANES;
		out = few_dots;
	}
	for (size_t i = 0; i < planes.count; i += GROUP_PLANES) {
		size_t at = group_start(&planes, i), next = i + PREFETCH_DISTANCE;
		size_t last = planes.prefetch_end - GROUP_PLANES;
		/* With nothing left to prefetch, a group asks for its own codes. */
		const uint32_t *ahead = next < planes.prefetch_end
						? given->slots + (next < last ? next : last)
						: planes.slots + at;
		struct plane_group group = {.size = planes.size, .stride = planes.stride};

		for (size_t j = 0; j < GROUP_PLANES; j++) {
			group.planes[j] = plane_at(&planes, at + j);
			group.ahead[j] =
				plane_of_slot(&planes, ahead[j]) + planes.size - planes.stride;
		}
		_mm_storeu_si128((void *)(out + at), kernel(components, &group, bits));
	}
	for (size_t i = 0; out != dots && i < given->count; i++)
		dots[i] = few_dots[i];
}

/*
 * If n added keys go before a position, it gets the later of the last of those and the key n places
 * back. The least of these choices is the right one, which needs no branch.
 */
TARGET static inline size_t merge_keys_by_blocks(double *keys, size_t count, const double *added)
{
	double *block = keys + (count + KEY_BLOCK - 1) / KEY_BLOCK * KEY_BLOCK, least = added[0];
	__m256d each[KEY_BLOCK], merged;

	for (size_t i = 0; i < KEY_BLOCK; i++)
		each[i] = _mm256_set1_pd(added[i]);
	for (size_t i = KEY_BLOCK; i <= KEY_PADDING; i += KEY_BLOCK)
		_mm256_storeu_pd(block + i, _mm256_set1_pd(INFINITY));
	for (;; block -= KEY_BLOCK) {
		merged = _mm256_loadu_pd(block);
		for (size_t i = 0; i < KEY_BLOCK; i++)
			merged = _mm256_min_pd(
				merged, _mm256_max_pd(_mm256_loadu_pd(block - 1 - i), each[i]));
		_mm256_storeu_pd(block, merged);
		if (block[-1] < least)
			break;
	}
	int later = _mm256_movemask_pd(_mm256_cmp_pd(merged, each[0], _CMP_GE_OQ));
	return (size_t)(block - keys) + (size_t)__builtin_ctz((unsigned)later);
}
