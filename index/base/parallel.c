/* Threads are started for each call and joined at its end; there is no pool. */
#include "index/base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#define MAX_THREADS 64

struct parallel_job {
	void (*work)(void *context);
	void *context;
};

size_t parallel_processor_count(void)
{
	const char *wanted = getenv("VECFS_THREADS");
	long threads = wanted ? strtol(wanted, NULL, 10) : 0;
	cpu_set_t set;

	if (threads > 0)
		return threads > MAX_THREADS ? MAX_THREADS : (size_t)threads;
	if (sched_getaffinity(0, sizeof(set), &set) < 0)
		return 1;
	int count = CPU_COUNT(&set);
	return count > MAX_THREADS ? MAX_THREADS : (size_t)count;
}

static void *run_job(void *argument)
{
	struct parallel_job *job = argument;

	job->work(job->context);
	return NULL;
}

void parallel_run(size_t max_threads, void (*work)(void *context), void *context)
{
	struct parallel_job job = {work, context};
	pthread_t threads[MAX_THREADS];
	size_t width = max_threads > 1 ? parallel_processor_count() : 1;
	size_t started = 0;

	while (started + 1 < max_threads && started + 1 < width &&
	       pthread_create(&threads[started], NULL, run_job, &job) == 0)
		started++;
	work(context);
	while (started)
		pthread_join(threads[--started], NULL);
}
