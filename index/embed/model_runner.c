/* `loading` and `lock` are never held together, and neither is held while a batch runs. */
#include "index/embed/model_runner.h"

#include "index/base/parallel.h"
#include "index/embed/module.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#define MOST_WIDE_THREADS 8 /* a batch is too small to keep more busy */

struct engine {
	const struct onnx_module *onnx;
	const char *file;
	size_t width;
	struct encoder *wide;
	_Atomic(struct encoder *) narrow;
	atomic_uint running;
	pthread_mutex_t loading;

	pthread_mutex_t lock;
	pthread_cond_t moved;
	uint64_t turns_given, turns_ended;
};

int engine_create(const char *file, struct engine **out, struct error *err)
{
	const void *table = NULL;

	if (module_load(ONNX_MODULE, &table, err) < 0)
		return error_prefix(
			err,
			"it needs ONNX Runtime; install libonnxruntime-dev, or put micromamba or conda on the PATH, then set up and build vecfs again: ");
	struct engine *engine = malloc(sizeof(*engine));
	if (!engine)
		return error_nomem(err);
	*engine = (struct engine){
		.onnx = table,
		.file = file,
		.width = parallel_processor_count(),
		.loading = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.moved = PTHREAD_COND_INITIALIZER,
	};

	size_t threads = engine->width < MOST_WIDE_THREADS ? engine->width : MOST_WIDE_THREADS;
	int rc = engine->onnx->open(file, threads, &engine->wide, err);
	if (rc < 0)
		free(engine);
	else
		*out = engine;
	return rc;
}

void engine_destroy(struct engine *engine)
{
	if (!engine)
		return;
	engine->onnx->close(engine->narrow);
	engine->onnx->close(engine->wide);
	free(engine);
}

size_t engine_width(const struct engine *engine)
{
	return engine->width;
}

static int load_narrow(struct engine *engine, struct error *err)
{
	struct encoder *narrow = NULL;
	int rc = 0;

	pthread_mutex_lock(&engine->loading);
	if (!engine->narrow && engine->width > 1) {
		rc = engine->onnx->open(engine->file, 1, &narrow, err);
		engine->narrow = narrow;
	}
	pthread_mutex_unlock(&engine->loading);
	return rc;
}

static void turn_take(struct engine *engine)
{
	pthread_mutex_lock(&engine->lock);
	for (uint64_t turn = engine->turns_given++; turn >= engine->turns_ended + engine->width;)
		pthread_cond_wait(&engine->moved, &engine->lock);
	pthread_mutex_unlock(&engine->lock);
}

static void turn_end(struct engine *engine)
{
	pthread_mutex_lock(&engine->lock);
	engine->turns_ended++;
	pthread_cond_broadcast(&engine->moved);
	pthread_mutex_unlock(&engine->lock);
}

int engine_run(struct engine *engine, bool bulk, const struct encoder_input *input,
	       encoder_consumer *consume, void *context, struct error *err)
{
	if (bulk) {
		if (load_narrow(engine, err) < 0)
			return error_result(err);
		turn_take(engine);
	}

	bool crowded = atomic_fetch_add(&engine->running, 1) > 0;
	struct encoder *narrow = bulk || crowded ? engine->narrow : NULL;
	int rc = engine->onnx->run(narrow ? narrow : engine->wide, input, consume, context, err);
	atomic_fetch_sub(&engine->running, 1);

	if (bulk)
		turn_end(engine);
	return rc;
}

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* ONNX Runtime loses 32 bytes, once, when it looks at the processor. */
const char *__lsan_default_suppressions(void)
{
	return "leak:cpuinfo_x86_linux_init";
}
#endif
