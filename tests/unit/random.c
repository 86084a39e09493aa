#include "tests/unit/random.h"

#include "index/base/bytes.h"

#include <math.h>
#include <stdlib.h>

static _Thread_local unsigned short random_state[3];

void random_seed(uint64_t seed)
{
	seed = (seed + 1) * UINT64_C(0x9e3779b97f4a7c15) >> 16;
	for (size_t i = 0; i < COUNT_OF(random_state); i++)
		random_state[i] = (unsigned short)(seed >> 16 * i);
}

uint64_t random_bits(void)
{
	uint64_t high = (uint32_t)jrand48(random_state);

	return high << 32 | (uint32_t)jrand48(random_state);
}

uint32_t random_below(size_t limit)
{
	return (uint32_t)(erand48(random_state) * (double)limit);
}

float random_normal(void)
{
	double radius = sqrt(-2 * log(1 - erand48(random_state)));

	return (float)(radius * cos(2 * M_PI * erand48(random_state)));
}

void random_vector(float *vector, size_t dimension)
{
	for (size_t i = 0; i < dimension; i++)
		vector[i] = random_normal();
}
