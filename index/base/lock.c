/* Each thread's list of the locks that it holds. No thread reads another's list. */
#include "index/base/lock.h"

#include <stddef.h>

#define MAX_LISTED_LOCKS 32

struct held_lock {
	const void *lock;
	bool exclusive;
};

static _Thread_local struct {
	size_t count;
	size_t unlisted_count; /* of locks that were taken while the list was full */
	struct held_lock list[MAX_LISTED_LOCKS];
} held;

/* Looks from the end, since the lock that was taken last is usually the one wanted. */
static struct held_lock *find_held(const void *lock)
{
	for (size_t i = held.count; i-- > 0;)
		if (held.list[i].lock == lock)
			return &held.list[i];
	return NULL;
}

static void note_acquired(const void *lock, bool exclusive)
{
	if (held.count < MAX_LISTED_LOCKS)
		held.list[held.count++] = (struct held_lock){lock, exclusive};
	else
		held.unlisted_count++;
}

static void note_released(const void *lock)
{
	struct held_lock *found = find_held(lock);

	assert(found || held.unlisted_count > 0);
	if (found)
		*found = held.list[--held.count];
	else
		held.unlisted_count--;
}

void lock_acquire(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	note_acquired(mutex, true);
}

void lock_release(pthread_mutex_t *mutex)
{
	note_released(mutex);
	pthread_mutex_unlock(mutex);
}

void lock_acquire_read(pthread_rwlock_t *rwlock)
{
	pthread_rwlock_rdlock(rwlock);
	note_acquired(rwlock, false);
}

bool lock_try_acquire_read(pthread_rwlock_t *rwlock)
{
	if (pthread_rwlock_tryrdlock(rwlock) != 0)
		return false;
	note_acquired(rwlock, false);
	return true;
}

void lock_acquire_write(pthread_rwlock_t *rwlock)
{
	pthread_rwlock_wrlock(rwlock);
	note_acquired(rwlock, true);
}

void lock_release_rwlock(pthread_rwlock_t *rwlock)
{
	note_released(rwlock);
	pthread_rwlock_unlock(rwlock);
}

bool lock_is_held(const void *lock)
{
	return find_held(lock) || held.unlisted_count > 0;
}

bool lock_is_held_for_writing(const pthread_rwlock_t *rwlock)
{
	const struct held_lock *found = find_held(rwlock);

	return found ? found->exclusive : held.unlisted_count > 0;
}
