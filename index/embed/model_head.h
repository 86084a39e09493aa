/*
 * What makes one vector of a network's vectors for each token: the modules that follow the
 * Transformer in sentence-transformers.
 */
#pragma once

#include "index/embed/dense.h"

#define MAX_HEAD_LAYERS 8

enum pooling_mode {
	POOL_FIRST,
	POOL_MAX,
	POOL_MEAN,
	POOL_MEAN_SQRT,
	POOL_WEIGHTED_MEAN,
	POOL_LAST,
	POOLING_MODES,
};

struct head_layer {
	bool is_dense; /* or else it scales to unit length */
	struct dense dense;
};

/* Starts as {0}, and is finished after a failure too. */
struct model_head {
	enum pooling_mode modes[POOLING_MODES]; /* their results are joined end to end */
	size_t mode_count;
	bool skips_prompt;
	struct head_layer layers[MAX_HEAD_LAYERS];
	size_t layer_count;
	size_t kept_values; /* the result is cut to so many, unless that is 0 */
	bool keeps_length;  /* or else the result is scaled to unit length */
};

/* The network's output for one text. */
struct token_states {
	const float *values; /* count x width */
	size_t count, width;
	size_t prompt; /* how many of the first tokens come before the text itself */
};

/* Takes the config.json of a Pooling module. NULL gives the mean. */
int model_head_set_pooling(struct model_head *head, json_t *config, struct error *err);
void model_head_finish(struct model_head *head);

/* The dimension of the result for states of this width. EIO if the layers do not fit them. */
int model_head_dimension(const struct model_head *head, size_t width, size_t *dimension,
			 struct error *err);
/* The width must have passed model_head_dimension. */
int model_head_apply(const struct model_head *head, const struct token_states *states,
		     float *vector, struct error *err);
