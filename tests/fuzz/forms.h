/* What the fuzz targets of the forms share. */
#pragma once

#include "index/base/bytes.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline struct span span_of_input(const uint8_t *data, size_t size)
{
	return (struct span){(const char *)data, size};
}
