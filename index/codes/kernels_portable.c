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

		for (size_t at = 0; at < size; at++)
			sum += (int16_t)(components[at] * (plane[at] & 0xf) +
					 components[size + at] * (plane[at] >> 4));
		dots[i] = sum;
	}
}

const struct kernels kernels_portable = {
	.name = "portable",
	.supported = supported,
	.dot_planes = dot_planes,
	SHARED_KERNELS,
};
