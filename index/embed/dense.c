/*
 * A safetensors file is the size of a header in 8 bytes, the header in JSON, and the tensors' data.
 * All of it is little-endian.
 */
#include "index/embed/dense.h"

#include "index/base/json_tree.h"
#include "index/embed/model_files.h"

#include <endian.h>
#include <math.h>
#include <stdlib.h>

#define MAX_FEATURES 16384

static int read_tensor(json_t *header, struct span data, const char *name, size_t count,
		       float **out, struct error *err)
{
	json_t *tensor = json_object_get(header, name);
	json_t *offsets = json_object_get(tensor, "data_offsets");
	double start = json_number_value(json_array_get(offsets, 0));
	double end = json_number_value(json_array_get(offsets, 1));

	if (tensor && !member_is(tensor, "dtype", "F32"))
		return model_unsupported(err, "the type of weights",
					 member_text(tensor, "dtype", ""));
	if (start < 0 || end > (double)data.size || end - start != (double)(count * sizeof(float)))
		return error_set(err, EINVAL, "model.safetensors has no %s of %zu values", name,
				 count);
	*out = calloc(count, sizeof(float));
	if (!*out)
		return error_nomem(err);
	for (size_t i = 0; i < count; i++) {
		uint32_t bits;

		memcpy(&bits, data.data + (size_t)start + i * sizeof(bits), sizeof(bits));
		bits = le32toh(bits);
		memcpy(*out + i, &bits, sizeof(bits));
	}
	return 0;
}

static int read_weights(struct span file, bool has_bias, struct dense *dense, struct error *err)
{
	json_auto_t *header = NULL;
	uint64_t size = 0;

	if (file.size >= sizeof(size))
		memcpy(&size, file.data, sizeof(size));
	size = le64toh(size);
	if (size == 0 || size > file.size - sizeof(size))
		return error_set(err, EINVAL, "model.safetensors is damaged");
	struct span text = {file.data + sizeof(size), (size_t)size};
	struct span data = {text.data + text.size, file.size - sizeof(size) - text.size};

	if (json_tree_parse(text, 0, JSON_TREE_UNLIMITED, &header, NULL) == -ENOMEM)
		return error_nomem(err);
	if (read_tensor(header, data, "linear.weight", dense->outputs * dense->inputs,
			&dense->weights, err) < 0)
		return error_result(err);
	if (!has_bias)
		return 0;
	return read_tensor(header, data, "linear.bias", dense->outputs, &dense->bias, err);
}

int dense_parse(json_t *config, struct span safetensors, struct dense *dense, struct error *err)
{
	static const char tanh_name[] = "torch.nn.modules.activation.Tanh";
	const char *activation = member_text(config, "activation_function", tanh_name);

	dense->has_tanh = strcmp(activation, tanh_name) == 0;
	if (!dense->has_tanh && strcmp(activation, "torch.nn.modules.linear.Identity") != 0)
		return model_unsupported(err, "the activation", activation);
	if (member_flag(config, "use_residual", false))
		return model_unsupported(err, "the setting", "use_residual");
	dense->inputs = member_count(config, "in_features", 1, MAX_FEATURES, 0);
	dense->outputs = member_count(config, "out_features", 1, MAX_FEATURES, 0);
	if (!dense->inputs || !dense->outputs)
		return error_set(err, EINVAL,
				 "config.json must give \"in_features\" and \"out_features\"");
	return read_weights(safetensors, member_flag(config, "bias", true), dense, err);
}

void dense_finish(struct dense *dense)
{
	free(dense->weights);
	free(dense->bias);
}

void dense_apply(const struct dense *dense, const float *input, float *output)
{
	for (size_t row = 0; row < dense->outputs; row++) {
		const float *weights = dense->weights + row * dense->inputs;
		float sum = dense->bias ? dense->bias[row] : 0;

		for (size_t i = 0; i < dense->inputs; i++)
			sum += weights[i] * input[i];
		output[row] = dense->has_tanh ? tanhf(sum) : sum;
	}
}
