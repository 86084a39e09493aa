#include "fs/inode/name_invalidator.h"

#include <stdlib.h>
#include <utlist.h>

#define WAIT_NANOSECONDS 500000000

/* The number of the name that this thread is to wait for, counting from 1. */
static _Thread_local uint64_t awaited;

struct stale_name {
	struct stale_name *prev, *next;
	fuse_ino_t parent;
	char name[];
};

struct expiry {
	struct fuse_session *session;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed, progressed;
	uint64_t added, done;
	struct stale_name *queue;
	bool stopping, notifying;
};

static struct stale_name *take(struct expiry *expiry)
{
	LOCKED(&expiry->lock);

	expiry->done += expiry->notifying;
	pthread_cond_broadcast(&expiry->progressed);
	expiry->notifying = false;
	while (!expiry->queue && !expiry->stopping)
		pthread_cond_wait(&expiry->changed, &expiry->lock);
	if (expiry->stopping)
		return NULL;
	struct stale_name *stale = expiry->queue;
	DL_DELETE(expiry->queue, stale);
	expiry->notifying = true;
	return stale;
}

static void *run(void *context)
{
	struct expiry *expiry = context;

	for (struct stale_name *stale; (stale = take(expiry)); free(stale))
		fuse_lowlevel_notify_inval_entry(expiry->session, stale->parent, stale->name,
						 strlen(stale->name));
	return NULL;
}

int expiry_create(struct fuse_session *session, struct expiry **out, struct error *err)
{
	struct expiry *expiry = calloc(1, sizeof(*expiry));

	if (!expiry)
		return error_nomem(err);
	expiry->session = session;
	pthread_mutex_init(&expiry->lock, NULL);
	pthread_cond_init(&expiry->changed, NULL);
	pthread_cond_init(&expiry->progressed, NULL);
	errno = pthread_create(&expiry->thread, NULL, run, expiry);
	if (errno) {
		int rc = error_errno(err, "cannot start a thread");

		free(expiry);
		return rc;
	}
	*out = expiry;
	return 0;
}

bool expiry_stop(struct expiry *expiry)
{
	LOCKED(&expiry->lock);

	expiry->stopping = true;
	pthread_cond_signal(&expiry->changed);
	return !expiry->notifying;
}

void expiry_destroy(struct expiry *expiry)
{
	if (!expiry)
		return;
	expiry_stop(expiry);
	pthread_join(expiry->thread, NULL);
	for (struct stale_name *stale = expiry->queue, *next; stale; stale = next) {
		next = stale->next;
		free(stale);
	}
	pthread_cond_destroy(&expiry->changed);
	pthread_cond_destroy(&expiry->progressed);
	pthread_mutex_destroy(&expiry->lock);
	free(expiry);
}

void expiry_add(struct expiry *expiry, fuse_ino_t parent, const char *name)
{
	size_t size = strlen(name) + 1;
	struct stale_name *stale = malloc(sizeof(*stale) + size);

	if (!stale)
		return;
	stale->parent = parent;
	memcpy(stale->name, name, size);

	LOCKED(&expiry->lock);
	DL_APPEND(expiry->queue, stale);
	expiry->added++;
	pthread_cond_signal(&expiry->changed);
}

void expiry_add_awaited(struct expiry *expiry, fuse_ino_t parent, const char *name)
{
	expiry_add(expiry, parent, name);
	LOCKED(&expiry->lock);
	awaited = expiry->added;
}

void expiry_wait(struct expiry *expiry)
{
	if (!awaited)
		return;
	struct timespec until =
		time_from_nanoseconds(clock_nanoseconds(CLOCK_MONOTONIC) + WAIT_NANOSECONDS);
	LOCKED(&expiry->lock);
	int rc = 0;

	while (rc == 0 && expiry->done < awaited && !expiry->stopping)
		rc = pthread_cond_clockwait(&expiry->progressed, &expiry->lock, CLOCK_MONOTONIC,
					    &until);
	awaited = 0;
}
