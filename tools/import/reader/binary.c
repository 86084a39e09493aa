#include "tools/import/reader/binary.h"

#include <assert.h>
#include <math.h>

uint64_t binary_unsigned(const void *data, size_t size, bool big_endian)
{
	const unsigned char *bytes = data;
	uint64_t value = 0;

	for (size_t i = 0; i < size; i++)
		value = value << 8 | bytes[big_endian ? i : size - 1 - i];
	return value;
}

static float from_half(uint64_t bits)
{
	int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
	float magnitude = exponent == 31 ? INFINITY
			  : exponent	 ? ldexpf((float)(1024 + fraction), exponent - 25)
					 : ldexpf((float)fraction, -24);

	return bits >> 15 ? -magnitude : magnitude;
}

static float read_float(const void *data, struct float_type type)
{
	union {
		uint32_t bits32;
		uint64_t bits64;
		float single;
		double twice;
	} number;

	if (type.size == 2)
		return from_half(binary_unsigned(data, 2, type.big_endian));
	if (type.size == 4) {
		number.bits32 = (uint32_t)binary_unsigned(data, 4, type.big_endian);
		return number.single;
	}
	number.bits64 = binary_unsigned(data, 8, type.big_endian);
	return (float)number.twice;
}

size_t binary_floats(const void *data, struct float_type type, size_t stride, float *out,
		     size_t count)
{
	assert(type.size == 2 || type.size == 4 || type.size == 8);
	for (size_t i = 0; i < count; i++) {
		out[i] = read_float((const char *)data + i * stride, type);
		if (!isfinite(out[i]))
			return i;
	}
	return count;
}
