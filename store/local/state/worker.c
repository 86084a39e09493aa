#include "store/local/state/worker.h"

#include "index/base/clock.h"
#include "index/base/lock.h"
#include "index/base/parallel.h"

#include <signal.h>

static void *run(void *argument)
{
	struct worker *worker = argument;

	while (!worker->stopping) {
		double pause = worker->step(worker->context);
		struct timespec until =
			time_from_nanoseconds((int64_t)((time_elapsed() + pause) * 1e9));

		lock_acquire(&worker->lock);
		if (pause > 0 && !worker->woken)
			pthread_cond_clockwait(&worker->wakeup, &worker->lock, CLOCK_MONOTONIC,
					       &until);
		worker->woken = false;
		lock_release(&worker->lock);
	}
	return NULL;
}

int worker_start(struct worker *worker, const char *name, double (*step)(void *context),
		 void *context, struct error *err)
{
	pthread_attr_t attributes;
	sigset_t all;
	sigset_t before;

	*worker = (struct worker){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.wakeup = PTHREAD_COND_INITIALIZER,
		.step = step,
		.context = context,
	};
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	/* Signals are for the program's own threads, but for the one that a mapped file raises. */
	sigfillset(&all);
	sigdelset(&all, SIGBUS);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	int failure = pthread_create(&worker->thread, &attributes, run, worker);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	if (failure) {
		errno = failure;
		return error_errno(err, "cannot start a thread");
	}
	pthread_setname_np(worker->thread, name);
	return 0;
}

void worker_wake(struct worker *worker)
{
	assert(lock_is_held(&worker->lock));
	worker->woken = true;
	pthread_cond_signal(&worker->wakeup);
}

void worker_stop(struct worker *worker)
{
	lock_acquire(&worker->lock);
	worker->stopping = true;
	worker_wake(worker);
	lock_release(&worker->lock);
	pthread_join(worker->thread, NULL);
}

static bool is_stopping(void *context)
{
	const struct worker *worker = context;

	return worker->stopping;
}

struct cancel worker_cancel(struct worker *worker)
{
	return (struct cancel){is_stopping, worker};
}
