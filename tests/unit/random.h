/* Random numbers for tests: the same on every run, with a sequence for each thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void random_seed(uint64_t seed);
uint64_t random_bits(void);
uint32_t random_below(size_t limit);
float random_normal(void);
void random_vector(float *vector, size_t dimension);
