/* Pooling, then each layer in turn, then the cut and the scaling that vecfs adds. */
#include "index/embed/model_head.h"

#include "index/embed/model_files.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* Each mode's name in "pooling_mode", and the flag that older versions write in its place. */
static const struct {
	const char *name, *flag;
} mode_names[POOLING_MODES] = {
	[POOL_FIRST] = {"cls", "pooling_mode_cls_token"},
	[POOL_MAX] = {"max", "pooling_mode_max_tokens"},
	[POOL_MEAN] = {"mean", "pooling_mode_mean_tokens"},
	[POOL_MEAN_SQRT] = {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
	[POOL_WEIGHTED_MEAN] = {"weightedmean", "pooling_mode_weightedmean_tokens"},
	[POOL_LAST] = {"lasttoken", "pooling_mode_lasttoken"},
};

static int add_named_mode(struct model_head *head, json_t *name, struct error *err)
{
	const char *text = json_is_string(name) ? json_string_value(name) : "";

	for (size_t mode = 0; mode < POOLING_MODES && head->mode_count < POOLING_MODES; mode++) {
		if (strcmp(text, mode_names[mode].name) == 0) {
			head->modes[head->mode_count++] = (enum pooling_mode)mode;
			return 0;
		}
	}
	return model_unsupported(err, "the pooling", text);
}

static int add_flagged_modes(struct model_head *head, json_t *config, struct error *err)
{
	for (void *at = json_object_iter(config); at; at = json_object_iter_next(config, at)) {
		const char *key = json_object_iter_key(at);
		bool known = false;

		for (size_t mode = 0; mode < POOLING_MODES; mode++)
			known = known || strcmp(key, mode_names[mode].flag) == 0;
		if (!known && strstr(key, "pooling_mode") && member_flag(config, key, false))
			return model_unsupported(err, "the pooling", key);
	}
	for (size_t mode = 0; mode < POOLING_MODES; mode++)
		if (member_flag(config, mode_names[mode].flag, false))
			head->modes[head->mode_count++] = (enum pooling_mode)mode;
	return 0;
}

int model_head_set_pooling(struct model_head *head, json_t *config, struct error *err)
{
	json_t *named = json_object_get(config, "pooling_mode");
	int rc = 0;

	assert(head->mode_count == 0);
	if (!named || json_is_null(named))
		rc = add_flagged_modes(head, config, err);
	else if (!json_is_array(named))
		rc = add_named_mode(head, named, err);
	for (size_t i = 0; rc == 0 && i < json_array_size(named); i++)
		rc = add_named_mode(head, json_array_get(named, i), err);
	if (head->mode_count == 0)
		head->modes[head->mode_count++] = POOL_MEAN;
	head->skips_prompt = !member_flag(config, "include_prompt", true);
	return rc;
}

void model_head_finish(struct model_head *head)
{
	for (size_t i = 0; i < head->layer_count; i++)
		dense_finish(&head->layers[i].dense);
}

int model_head_dimension(const struct model_head *head, size_t width, size_t *dimension,
			 struct error *err)
{
	size_t size = width * head->mode_count;

	for (size_t i = 0; i < head->layer_count; i++) {
		const struct head_layer *layer = &head->layers[i];

		if (!layer->is_dense)
			continue;
		if (layer->dense.inputs != size)
			return error_set(err, EIO, "a Dense module takes %zu values, but gets %zu",
					 layer->dense.inputs, size);
		size = layer->dense.outputs;
	}
	if (head->kept_values > size)
		return error_set(err, EIO, "\"dimensions\" is above the model's %zu", size);
	*dimension = head->kept_values ? head->kept_values : size;
	return 0;
}

/*
 * Pools the tokens from `first` on into `out`, which starts as zeros. Returns what it remains to
 * divide that by.
 */
static double pool(enum pooling_mode mode, const struct token_states *states, size_t first,
		   float *out)
{
	size_t width = states->width;
	double weights = 0;

	if (mode == POOL_FIRST || mode == POOL_LAST || mode == POOL_MAX)
		memcpy(out,
		       states->values + (mode == POOL_LAST ? states->count - 1 : first) * width,
		       width * sizeof(float));
	if (mode == POOL_FIRST || mode == POOL_LAST)
		return 1;
	for (size_t token = first; token < states->count; token++) {
		const float *values = states->values + token * width;
		float weight = mode == POOL_WEIGHTED_MEAN ? (float)(token + 1) : 1;

		for (size_t i = 0; i < width; i++)
			out[i] = mode == POOL_MAX ? MAX(out[i], values[i])
						  : out[i] + weight * values[i];
		weights += weight;
	}
	if (mode == POOL_MAX)
		return 1;
	return mode == POOL_MEAN_SQRT ? sqrt(weights) : weights;
}

static void scale(float *values, size_t size, double factor)
{
	for (size_t i = 0; i < size; i++)
		values[i] = (float)(values[i] * factor);
}

static void scale_to_unit(float *values, size_t size)
{
	double squares = 0;

	for (size_t i = 0; i < size; i++)
		squares += (double)values[i] * values[i];
	scale(values, size, squares > 0 ? 1 / sqrt(squares) : 1);
}

int model_head_apply(const struct model_head *head, const struct token_states *states,
		     float *vector, struct error *err)
{
	size_t first = head->skips_prompt ? MIN(states->prompt, states->count - 1) : 0;
	size_t size = states->width * head->mode_count;
	size_t room = size;
	/*
	 * If only the direction counts, the result is scaled just once, at the end. Each further
	 * rounding would change the last bits of the vectors that collections already hold.
	 */
	bool lengths_matter = head->keeps_length || head->mode_count > 1;

	for (size_t i = 0; i < head->layer_count; i++) {
		room = MAX(room, head->layers[i].dense.outputs);
		lengths_matter = lengths_matter || head->layers[i].is_dense;
	}
	CLEANUP(free_pointer) float *values = calloc(2 * room, sizeof(float));
	if (!values)
		return error_nomem(err);

	for (size_t i = 0; i < head->mode_count; i++) {
		float *part = values + i * states->width;
		double divisor = pool(head->modes[i], states, first, part);

		if (lengths_matter)
			scale(part, states->width, 1 / divisor);
	}
	for (size_t i = 0; lengths_matter && i < head->layer_count; i++) {
		const struct head_layer *layer = &head->layers[i];

		if (layer->is_dense) {
			memcpy(values + room, values, size * sizeof(float));
			dense_apply(&layer->dense, values + room, values);
			size = layer->dense.outputs;
		} else {
			scale_to_unit(values, size);
		}
	}
	if (head->kept_values)
		size = head->kept_values;
	if (!head->keeps_length)
		scale_to_unit(values, size);
	memcpy(vector, values, size * sizeof(float));
	return 0;
}
