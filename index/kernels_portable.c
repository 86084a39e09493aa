/* Kernels in plain C: the fallback, and the reference for the others. */
#include "index/kernels_shared.h"

static bool supported(void)
{
	return true;
}

static int32_t dot_codes(const int8_t *a, const int8_t *b, size_t length)
{
	int32_t sum = 0;

	for (size_t i = 0; i < length; i++)
		sum += a[i] * b[i];
	return sum;
}

const struct kernels kernels_portable = {
	.name = "portable",
	.supported = supported,
	.dot_codes = dot_codes,
	SHARED_KERNELS,
};
