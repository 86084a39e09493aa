/* The vectors that one run of an embedder makes. */
#pragma once

#include "index/base/bytes.h"

/* Starts with only `count` set. Whoever creates it frees `values`. */
struct embeddings {
	size_t count, dimension;
	float *values;
};

/* Allocates `values` on the first call. EIO if a later call gives another dimension. */
int embeddings_prepare(struct embeddings *vectors, size_t dimension, struct error *err);
