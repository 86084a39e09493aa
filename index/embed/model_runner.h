/*
 * Shares the processors among those who run one model. Thread-safe.
 *
 * A lone batch is quickest when it is spread over all the processors, by threads that spin between
 * its steps. Many batches are quicker with a processor each, and far quicker on a busy machine.
 * ONNX Runtime fixes the number of threads when it loads a model, so the engine loads it twice:
 * wide at once, and narrow when bulk work first comes.
 */
#pragma once

#include "index/embed/onnx.h"

struct model_runner;

/* `file` outlives the engine. */
int model_runner_create(const char *file, struct model_runner **out, struct error *err);
void model_runner_destroy(struct model_runner *runner);

/* How many batches it can run side by side. */
size_t model_runner_max_parallel(const struct model_runner *runner);
/* Bulk batches take turns, first come first served. Any other starts at once. */
int model_runner_run(struct model_runner *runner, bool bulk, const struct encoder_input *input,
		     encoder_consumer *consume, void *context, struct error *err);
