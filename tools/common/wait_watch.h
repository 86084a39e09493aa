/* Shows the daemon's long waits for an embedder while a command is blocked on the mount. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

struct wait_watch {
	int collection;
	int stop; /* an eventfd, or -1 if the thread is not running */
	pthread_t thread;
	bool has_shown;
	char seen[32]; /* the time of the latest line of `errors` that is not news */
};

/*
 * Until the watch is finished, the calling thread must neither print nor draw. A watch that cannot
 * be started shows nothing.
 */
void wait_watch_init(struct wait_watch *watch, int collection);
void wait_watch_finish(struct wait_watch *watch);
