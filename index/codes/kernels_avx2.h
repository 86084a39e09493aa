/* The AVX2 kernels that the AVX-512 set uses too. */
#pragma once

#include "index/codes/kernels.h"

void avx2_dot_fields(const int8_t *components, const struct planes *planes, unsigned bits,
		     int32_t *dots);
void avx2_dot_tile(const struct tile *tile, int32_t *dots, size_t stride);
size_t avx2_find_below(const double *values, size_t count, double limit, uint8_t *places);
size_t avx2_merge_keys(double *keys, size_t count, const double *added);
