/*
 * Divides the processors among the callers of one model. Thread-safe.
 *
 * A lone batch is quickest when it is spread over all the processors, by threads that spin between
 * its steps. Many batches are quicker with a processor each, and far quicker on a busy machine.
 * ONNX Runtime fixes the number of threads when it loads a model, so the model is loaded twice:
 * multi-threaded at once, and single-threaded when bulk work first comes.
 */
#pragma once

#include "index/embed/onnx.h"

struct model_runner;

/* `file` must outlive the runner. */
int model_runner_create(const char *file, struct model_runner **out, struct error *err);
void model_runner_destroy(struct model_runner *runner);

/* How many batches it can run side by side. */
size_t model_runner_max_parallel(const struct model_runner *runner);
/* How many times quicker a lone batch is than a bulk one. */
double model_runner_lone_speedup(const struct model_runner *runner);
/*
 * Runs one batch. Bulk batches queue for a processor, first come first served. Any other starts at
 * once.
 */
int model_runner_run(struct model_runner *runner, bool bulk, const struct encoder_input *input,
		     encoder_consumer *consume, void *context, struct error *err);
