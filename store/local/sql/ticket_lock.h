/* A fair lock: threads get it in the order that they asked, so none starves. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct ticket_lock {
	pthread_mutex_t mutex;
	pthread_cond_t served;
	uint64_t next_ticket, serving;
	_Atomic pthread_t holder; /* 0 for none */
};

#define TICKET_LOCK_INITIALIZER                                                                    \
	{                                                                                          \
		.mutex = PTHREAD_MUTEX_INITIALIZER, .served = PTHREAD_COND_INITIALIZER             \
	}

void ticket_lock_acquire(struct ticket_lock *lock);
/* Returns false, without the lock, if taking it would mean waiting. */
bool ticket_lock_try_acquire(struct ticket_lock *lock);
void ticket_lock_release(struct ticket_lock *lock);
/* Whether this thread holds it. */
bool ticket_lock_is_held(const struct ticket_lock *lock);
