#include "fs/inode/name_invalidator.h"

#include <stdlib.h>
#include <utlist.h>

#define WAIT_NANOSECONDS 500000000

struct stale_name {
	struct stale_name *prev, *next;
	fuse_ino_t parent;
	char name[];
};

struct name_invalidator {
	struct fuse_session *session;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed, progressed;
	uint64_t added, done;
	struct stale_name *queue;
	bool stopping, notifying;
	int64_t notifying_since; /* monotonic nanoseconds */
};

static struct stale_name *take(struct name_invalidator *invalidator)
{
	LOCKED(&invalidator->lock);

	invalidator->done += invalidator->notifying;
	pthread_cond_broadcast(&invalidator->progressed);
	invalidator->notifying = false;
	while (!invalidator->queue && !invalidator->stopping)
		pthread_cond_wait(&invalidator->changed, &invalidator->lock);
	if (invalidator->stopping)
		return NULL;
	struct stale_name *stale = invalidator->queue;
	DL_DELETE(invalidator->queue, stale);
	invalidator->notifying = true;
	invalidator->notifying_since = clock_nanoseconds(CLOCK_MONOTONIC);
	return stale;
}

static void *run(void *context)
{
	struct name_invalidator *invalidator = context;

	for (struct stale_name *stale = take(invalidator); stale; stale = take(invalidator)) {
		fuse_lowlevel_notify_inval_entry(invalidator->session, stale->parent, stale->name,
						 strlen(stale->name));
		free(stale);
	}
	return NULL;
}

int name_invalidator_create(struct fuse_session *session, struct name_invalidator **out,
			    struct error *err)
{
	struct name_invalidator *invalidator = calloc(1, sizeof(*invalidator));

	if (!invalidator)
		return error_nomem(err);
	invalidator->session = session;
	pthread_mutex_init(&invalidator->lock, NULL);
	pthread_cond_init(&invalidator->changed, NULL);
	pthread_cond_init(&invalidator->progressed, NULL);
	errno = pthread_create(&invalidator->thread, NULL, run, invalidator);
	if (errno) {
		int rc = error_errno(err, "cannot start a thread");

		free(invalidator);
		return rc;
	}
	*out = invalidator;
	return 0;
}

bool name_invalidator_stop(struct name_invalidator *invalidator)
{
	LOCKED(&invalidator->lock);

	invalidator->stopping = true;
	pthread_cond_broadcast(&invalidator->progressed);
	pthread_cond_signal(&invalidator->changed);
	return !invalidator->notifying;
}

void name_invalidator_destroy(struct name_invalidator *invalidator)
{
	if (!invalidator)
		return;
	name_invalidator_stop(invalidator);
	pthread_join(invalidator->thread, NULL);
	for (struct stale_name *stale = invalidator->queue, *next; stale; stale = next) {
		next = stale->next;
		free(stale);
	}
	pthread_cond_destroy(&invalidator->changed);
	pthread_cond_destroy(&invalidator->progressed);
	pthread_mutex_destroy(&invalidator->lock);
	free(invalidator);
}

void name_invalidator_queue(struct name_invalidator *invalidator, fuse_ino_t parent,
			    const char *name)
{
	size_t size = strlen(name) + 1;
	struct stale_name *stale = malloc(sizeof(*stale) + size);

	if (!stale)
		return;
	stale->parent = parent;
	memcpy(stale->name, name, size);

	LOCKED(&invalidator->lock);
	DL_APPEND(invalidator->queue, stale);
	invalidator->added++;
	pthread_cond_signal(&invalidator->changed);
}

void name_invalidator_wait(struct name_invalidator *invalidator)
{
	LOCKED(&invalidator->lock);
	uint64_t awaited = invalidator->added;
	/* If the thread is stuck, only the first caller pays for finding that out. */
	int64_t since = invalidator->notifying ? invalidator->notifying_since
					       : clock_nanoseconds(CLOCK_MONOTONIC);
	struct timespec until = time_from_nanoseconds(since + WAIT_NANOSECONDS);
	int rc = 0;

	while (rc == 0 && invalidator->done < awaited && !invalidator->stopping)
		rc = pthread_cond_clockwait(&invalidator->progressed, &invalidator->lock,
					    CLOCK_MONOTONIC, &until);
}
