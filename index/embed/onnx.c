/* The only file that knows ONNX Runtime. */
#include "index/embed/onnx.h"

#include "index/embed/module.h"

#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>

/* The oldest version of the C API that has all that is used here. */
#define API_VERSION 14

/* A model takes the first two, or all three. */
static const char *const input_names[] = {"input_ids", "attention_mask", "token_type_ids"};

struct encoder {
	const OrtApi *api;
	OrtEnv *environment;
	OrtSession *session;
	OrtMemoryInfo *memory;
	OrtAllocator *allocator;
	size_t inputs;
	char *output_name;
};

/* If the status is an error, fills err, frees the status and returns true. */
static bool failed(const struct encoder *encoder, OrtStatus *status, struct error *err)
{
	if (!status)
		return false;
	error_fill(err, EIO, "ONNX Runtime: %s", encoder->api->GetErrorMessage(status));
	encoder->api->ReleaseStatus(status);
	return true;
}

/* Calls a function of the C API, given `encoder` and `err` in scope. False if it failed. */
#define CALL(function, ...) (!failed(encoder, encoder->api->function(__VA_ARGS__), err))

static void encoder_close(struct encoder *encoder)
{
	if (!encoder)
		return;
	if (encoder->output_name)
		encoder->allocator->Free(encoder->allocator, encoder->output_name);
	encoder->api->ReleaseMemoryInfo(encoder->memory);
	encoder->api->ReleaseSession(encoder->session);
	encoder->api->ReleaseEnv(encoder->environment);
	free(encoder);
}

static bool open_session(struct encoder *encoder, const char *file, size_t threads,
			 struct error *err)
{
	OrtSessionOptions *options = NULL;
	bool ok = CALL(CreateSessionOptions, &options) &&
		  CALL(SetIntraOpNumThreads, options, (int)threads) &&
		  CALL(SetSessionGraphOptimizationLevel, options, ORT_ENABLE_ALL) &&
		  /*
		   * It would keep a memory plan for each shape of input, and there are many shapes.
		   */
		  CALL(DisableMemPattern, options) &&
		  /* Workers spin between the steps of a run, but sleep as soon as it ends. */
		  CALL(AddSessionConfigEntry, options, "session.force_spinning_stop", "1") &&
		  CALL(CreateSession, encoder->environment, file, options, &encoder->session);

	encoder->api->ReleaseSessionOptions(options);
	return ok;
}

/* Refuses a model whose inputs are not those of `input_names`, in any order. */
static int check_inputs(struct encoder *encoder, struct error *err)
{
	char other[64] = "";

	for (size_t i = 0; i < encoder->inputs; i++) {
		char *name = NULL;
		bool known = false;

		if (!CALL(SessionGetInputName, encoder->session, i, encoder->allocator, &name))
			return error_result(err);
		for (size_t j = 0; j < COUNT_OF(input_names) && j < encoder->inputs; j++)
			known = known || strcmp(name, input_names[j]) == 0;
		if (!known)
			snprintf(other, sizeof(other), ", not %s", name);
		encoder->allocator->Free(encoder->allocator, name);
	}
	if (encoder->inputs < 2 || other[0])
		return error_set(err, EIO, "the model must take %s, %s and perhaps %s%s",
				 input_names[0], input_names[1], input_names[2], other);
	return 0;
}

static int encoder_start(struct encoder *encoder, const char *file, size_t threads,
			 struct error *err)
{
	bool ok =
		CALL(CreateEnv, ORT_LOGGING_LEVEL_FATAL, "vecfs", &encoder->environment) &&
		CALL(DisableTelemetryEvents, encoder->environment) &&
		open_session(encoder, file, threads, err) &&
		CALL(CreateCpuMemoryInfo, OrtArenaAllocator, OrtMemTypeDefault, &encoder->memory) &&
		CALL(GetAllocatorWithDefaultOptions, &encoder->allocator) &&
		CALL(SessionGetInputCount, encoder->session, &encoder->inputs) &&
		CALL(SessionGetOutputName, encoder->session, 0, encoder->allocator,
		     &encoder->output_name);

	return ok ? check_inputs(encoder, err) : error_result(err);
}

static int encoder_open(const char *file, size_t threads, struct encoder **out, struct error *err)
{
	const OrtApi *api = OrtGetApiBase()->GetApi(API_VERSION);

	if (!api)
		return error_set(err, EIO, "ONNX Runtime is older than 1.%d", API_VERSION);
	struct encoder *encoder = calloc(1, sizeof(*encoder));
	if (!encoder)
		return error_nomem(err);
	encoder->api = api;

	int rc = encoder_start(encoder, file, threads, err);
	if (rc < 0)
		encoder_close(encoder);
	else
		*out = encoder;
	return rc;
}

/* Checks that the output is a float32 vector for each token. */
static int read_states(struct encoder *encoder, OrtValue *output, const struct encoder_input *input,
		       void **states, size_t *dimension, struct error *err)
{
	OrtTensorTypeAndShapeInfo *info = NULL;
	ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
	int64_t shape[3] = {0};
	size_t rank = 0;
	bool ok = CALL(GetTensorTypeAndShape, output, &info) &&
		  CALL(GetTensorElementType, info, &type) &&
		  CALL(GetDimensionsCount, info, &rank) &&
		  CALL(GetDimensions, info, shape, rank < 3 ? rank : 3) &&
		  CALL(GetTensorMutableData, output, states);

	encoder->api->ReleaseTensorTypeAndShapeInfo(info);
	if (!ok)
		return error_result(err);
	if (type != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT || rank != 3 ||
	    shape[0] != (int64_t)input->rows || shape[1] != (int64_t)input->columns || shape[2] < 1)
		return error_set(err, EIO,
				 "the model's first output is not a float32 vector for each token");
	*dimension = (size_t)shape[2];
	return 0;
}

static int encoder_run(struct encoder *encoder, const struct encoder_input *input,
		       encoder_consumer *consume, void *context, struct error *err)
{
	int64_t *arrays[COUNT_OF(input_names)] = {input->ids, input->mask, input->types};
	const int64_t shape[] = {(int64_t)input->rows, (int64_t)input->columns};
	const char *output_name = encoder->output_name;
	OrtValue *tensors[COUNT_OF(input_names)] = {0};
	OrtValue *output = NULL;
	void *states = NULL;
	size_t dimension = 0;
	bool ok = true;

	for (size_t i = 0; ok && i < COUNT_OF(tensors); i++)
		ok = CALL(CreateTensorWithDataAsOrtValue, encoder->memory, arrays[i],
			  input->rows * input->columns * sizeof(int64_t), shape, COUNT_OF(shape),
			  ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, &tensors[i]);
	ok = ok && CALL(Run, encoder->session, NULL, input_names, (const OrtValue *const *)tensors,
			encoder->inputs, &output_name, 1, &output);

	int rc = ok ? read_states(encoder, output, input, &states, &dimension, err)
		    : error_result(err);
	if (rc == 0)
		rc = consume(context, states, dimension, err);
	encoder->api->ReleaseValue(output);
	for (size_t i = 0; i < COUNT_OF(tensors); i++)
		encoder->api->ReleaseValue(tensors[i]);
	return rc;
}

const struct onnx_module MODULE_TABLE = {encoder_open, encoder_close, encoder_run};
