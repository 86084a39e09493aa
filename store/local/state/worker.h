/* A background thread that runs one step again and again, and sleeps between. */
#pragma once

#include "index/base/error.h"

#include <pthread.h>
#include <stdatomic.h>

struct worker {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t wakeup;
	bool woken;
	atomic_bool stopping;
	double (*step)(void *context); /* returns the seconds to sleep, unless woken */
	void *context;
};

int worker_start(struct worker *worker, const char *name, double (*step)(void *context),
		 void *context, struct error *err);
/* Waits for the step in progress. */
void worker_stop(struct worker *worker);
/* With the worker's lock. */
void worker_wake(struct worker *worker);
/* Tells a long step that the worker is being stopped. */
struct cancel worker_cancel(struct worker *worker);
