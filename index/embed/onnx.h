/* Running a text encoder with ONNX Runtime, as the module vecfs-onnx.so. */
#pragma once

#include "index/base/bytes.h"

#define ONNX_MODULE "vecfs-onnx.so"

struct encoder; /* may run on several threads at once */

/* Each array holds rows x columns values. */
struct encoder_input {
	size_t rows, columns;
	int64_t *ids, *mask, *types;
};

/* `states` holds rows x columns x dimension values, and lasts until the call returns. */
typedef int encoder_consumer(void *context, const float *states, size_t dimension,
			     struct error *err);

struct onnx_module {
	int (*open)(const char *file, size_t threads, struct encoder **out, struct error *err);
	void (*close)(struct encoder *encoder);
	int (*run)(struct encoder *encoder, const struct encoder_input *input,
		   encoder_consumer *consume, void *context, struct error *err);
};
