/* The Dense module of sentence-transformers: a linear layer, and perhaps tanh. */
#pragma once

#include "index/base/bytes.h"

#include <jansson.h>

/* Starts as {0}, and is finished after a failure too. */
struct dense {
	size_t inputs, outputs;
	float *weights; /* outputs x inputs */
	float *bias;	/* or NULL */
	bool has_tanh;
};

/* Takes the module's config.json and the content of its model.safetensors. */
int dense_parse(json_t *config, struct span safetensors, struct dense *dense, struct error *err);
void dense_finish(struct dense *dense);

void dense_apply(const struct dense *dense, const float *input, float *output);
