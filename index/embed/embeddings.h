/* The vectors that one run of an embedder makes. */
#pragma once

#include "index/base/bytes.h"

/* Starts as {.count}; whoever starts it frees `values`. */
struct embeddings {
	size_t count, dimension;
	float *values;
};

/* Allocates on the first call. EIO if a later one gives another dimension. */
int embeddings_prepare(struct embeddings *vectors, size_t dimension, struct error *err);
