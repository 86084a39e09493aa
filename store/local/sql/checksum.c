#include "store/local/sql/checksum.h"

#include <xxhash.h>

#define LANES 8

int32_t checksum_of(struct span bytes, const int64_t *numbers, size_t count)
{
	uint64_t hash = XXH3_64bits(numbers, count * sizeof(*numbers));

	return (int32_t)(bytes.data ? XXH3_64bits_withSeed(bytes.data, bytes.size, hash) : hash);
}

/*
 * A search verifies every vector that it ranks, and XXH3 over all their bytes costs it too much. So
 * Fletcher's two running sums, in eight 64-bit lanes, first reduce a vector to 128 bytes. A change
 * within any one 64-bit word always changes them.
 */
uint32_t checksum_of_vector(const float *values, size_t dimension, int64_t key)
{
	typedef uint64_t lane_pair __attribute__((vector_size(16)));
	enum {
		PAIRS = LANES / 2,
		BLOCK_VALUES = LANES * 2
	};
	lane_pair sums[2][PAIRS] = {0};
	float padded[BLOCK_VALUES] = {0};
	size_t whole = dimension / BLOCK_VALUES * BLOCK_VALUES;

	memcpy(padded, values + whole, (dimension - whole) * sizeof(float));
	for (size_t start = 0; start < dimension; start += BLOCK_VALUES) {
		const float *block = start < whole ? values + start : padded;

#pragma GCC unroll 4
		for (size_t pair = 0; pair < PAIRS; pair++) {
			lane_pair words;

			memcpy(&words, block + pair * 4, sizeof(words));
			sums[0][pair] += words;
			sums[1][pair] += sums[0][pair];
		}
	}

	/* A copy, so that the sums above stay in registers. */
	lane_pair result[] = {sums[0][0], sums[0][1], sums[0][2], sums[0][3],
			      sums[1][0], sums[1][1], sums[1][2], sums[1][3]};
	return (uint32_t)XXH3_64bits_withSeed(result, sizeof(result), (uint64_t)key);
}
