#include "store/local/sql/ticket_lock.h"

#include "index/base/lock.h"

void ticket_lock_acquire(struct ticket_lock *lock)
{
	lock_acquire(&lock->mutex);
	uint64_t ticket = lock->next_ticket++;
	while (lock->serving != ticket)
		pthread_cond_wait(&lock->served, &lock->mutex);
	lock_release(&lock->mutex);
	lock->holder = pthread_self();
}

bool ticket_lock_try_acquire(struct ticket_lock *lock)
{
	lock_acquire(&lock->mutex);
	bool is_free = lock->serving == lock->next_ticket;
	if (is_free) {
		lock->next_ticket++;
		lock->holder = pthread_self();
	}
	lock_release(&lock->mutex);
	return is_free;
}

void ticket_lock_release(struct ticket_lock *lock)
{
	assert(ticket_lock_is_held(lock));
	lock->holder = 0;
	lock_acquire(&lock->mutex);
	lock->serving++;
	pthread_cond_broadcast(&lock->served);
	lock_release(&lock->mutex);
}

bool ticket_lock_is_held(const struct ticket_lock *lock)
{
	return pthread_equal(lock->holder, pthread_self());
}
