/* LOCKED(&mutex) holds a mutex until the end of the block. lock_is_held can then assert it. */
#pragma once

#include "index/base/error.h"
#include "index/base/lock.h"

static inline pthread_mutex_t *locked_begin(pthread_mutex_t *mutex)
{
	lock_acquire(mutex);
	return mutex;
}

static inline void locked_end(pthread_mutex_t **mutex)
{
	lock_release(*mutex);
}

#define LOCKED(mutex)                                                                              \
	CLEANUP(locked_end) __attribute__((unused)) pthread_mutex_t *locked = locked_begin(mutex)
