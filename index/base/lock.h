/*
 * Pthread locks that a function can assert: `assert(lock_is_held(&cache->mutex))`.
 *
 * Pthreads cannot say which thread holds a lock, so each thread keeps a short list of the locks
 * that it took through these calls. A lock that is asserted anywhere must be taken and released
 * through them everywhere. Waiting on a condition variable needs nothing extra.
 */
#pragma once

#include <assert.h>
#include <pthread.h>
#include <stdbool.h>

void lock_acquire(pthread_mutex_t *mutex);
void lock_release(pthread_mutex_t *mutex);

void lock_acquire_read(pthread_rwlock_t *rwlock);
/* Returns false, without the lock, if taking it would mean waiting. */
bool lock_try_acquire_read(pthread_rwlock_t *rwlock);
void lock_acquire_write(pthread_rwlock_t *rwlock);
void lock_release_rwlock(pthread_rwlock_t *rwlock);

/*
 * Whether the calling thread holds the mutex, or the rwlock in either mode. Use these only in
 * assertions, and never negated: while a thread holds more than 32 locks, they answer true for any.
 */
bool lock_is_held(const void *lock);
bool lock_is_held_for_writing(const pthread_rwlock_t *rwlock);
