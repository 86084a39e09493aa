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

struct engine;

/* `file` outlives the engine. */
int engine_create(const char *file, struct engine **out, struct error *err);
void engine_destroy(struct engine *engine);

/* How many batches it can run side by side. */
size_t engine_width(const struct engine *engine);
/* Bulk batches take turns, first come first served. Any other starts at once. */
int engine_run(struct engine *engine, bool bulk, const struct encoder_input *input,
	       encoder_consumer *consume, void *context, struct error *err);
