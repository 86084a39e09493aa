/*
 * Bulk batches are admitted by tickets, which `lock` guards. `loading` guards the second loading of
 * the model. The two are never held together, and neither is held while a batch runs.
 */
#include "index/embed/model_runner.h"

#include "index/base/lock.h"
#include "index/base/parallel.h"
#include "index/embed/module.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

#define MAX_THREADS_PER_BATCH 8 /* a batch is too small to keep more busy */
#define SERIAL_SHARE 0.2	/* of a batch's work, which more threads do not shorten */

struct model_runner {
	const struct onnx_module *onnx;
	const char *file;
	size_t processors;
	struct encoder *multi_threaded;
	_Atomic(struct encoder *) single_threaded;
	atomic_uint running;
	pthread_mutex_t loading;

	pthread_mutex_t lock;
	pthread_cond_t ticket_finished;
	uint64_t tickets_issued, tickets_finished;
};

static size_t threads_per_batch(const struct model_runner *runner)
{
	return MIN(runner->processors, MAX_THREADS_PER_BATCH);
}

int model_runner_create(const char *file, struct model_runner **out, struct error *err)
{
	const void *table = NULL;

	if (module_load(ONNX_MODULE, &table, err) < 0)
		return error_prefix(
			err,
			"it needs ONNX Runtime; build vecfs again with tools/quickstart, or as docs/install.md says: ");
	struct model_runner *runner = malloc(sizeof(*runner));
	if (!runner)
		return error_nomem(err);
	*runner = (struct model_runner){
		.onnx = table,
		.file = file,
		.processors = parallel_processor_count(),
		.loading = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.ticket_finished = PTHREAD_COND_INITIALIZER,
	};

	int rc = runner->onnx->open(file, threads_per_batch(runner), &runner->multi_threaded, err);
	if (rc < 0)
		free(runner);
	else
		*out = runner;
	return rc;
}

void model_runner_destroy(struct model_runner *runner)
{
	if (!runner)
		return;
	runner->onnx->close(runner->single_threaded);
	runner->onnx->close(runner->multi_threaded);
	free(runner);
}

size_t model_runner_max_parallel(const struct model_runner *runner)
{
	return runner->processors;
}

double model_runner_lone_speedup(const struct model_runner *runner)
{
	return 1 / (SERIAL_SHARE + (1 - SERIAL_SHARE) / (double)threads_per_batch(runner));
}

static int load_single_threaded(struct model_runner *runner, struct error *err)
{
	struct encoder *single_threaded = NULL;
	int rc = 0;

	lock_acquire(&runner->loading);
	if (!runner->single_threaded && runner->processors > 1) {
		rc = runner->onnx->open(runner->file, 1, &single_threaded, err);
		runner->single_threaded = single_threaded;
	}
	lock_release(&runner->loading);
	return rc;
}

/*
 * Takes a ticket, and waits until fewer earlier tickets are unfinished than there are processors.
 */
static void wait_for_processor(struct model_runner *runner)
{
	lock_acquire(&runner->lock);
	for (uint64_t ticket = runner->tickets_issued++;
	     ticket >= runner->tickets_finished + runner->processors;)
		pthread_cond_wait(&runner->ticket_finished, &runner->lock);
	lock_release(&runner->lock);
}

static void release_processor(struct model_runner *runner)
{
	lock_acquire(&runner->lock);
	assert(runner->tickets_finished < runner->tickets_issued);
	runner->tickets_finished++;
	pthread_cond_broadcast(&runner->ticket_finished);
	lock_release(&runner->lock);
}

int model_runner_run(struct model_runner *runner, bool bulk, const struct encoder_input *input,
		     encoder_consumer *consume, void *context, struct error *err)
{
	if (bulk) {
		if (load_single_threaded(runner, err) < 0)
			return error_result(err);
		wait_for_processor(runner);
	}

	bool others_running = atomic_fetch_add(&runner->running, 1) > 0;
	struct encoder *single_threaded = bulk || others_running ? runner->single_threaded : NULL;
	int rc = runner->onnx->run(single_threaded ? single_threaded : runner->multi_threaded,
				   input, consume, context, err);
	atomic_fetch_sub(&runner->running, 1);

	if (bulk)
		release_processor(runner);
	return rc;
}

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* ONNX Runtime leaks 32 bytes, once, when it detects the processor. */
const char *__lsan_default_suppressions(void)
{
	return "leak:cpuinfo_x86_linux_init";
}
#endif
