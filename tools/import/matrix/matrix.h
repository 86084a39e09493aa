/* The rows of a binary matrix, in whatever format. */
#pragma once

#include "tools/import/reader/binary.h"
#include "tools/import/reader/reader.h"

/* Delivers the next row, whose values are `stride` bytes apart. */
int matrix_deliver(struct row_handler *handler, const char *values, struct float_type type,
		   size_t stride, size_t dimension, struct error *err);
