/* What lock_is_held and lock_is_held_for_writing answer. */
#include "index/base/lock.h"
#include "tests/unit/index/fixture.h"

static void *ask_from_another_thread(void *lock)
{
	return lock_is_held(lock) ? lock : NULL;
}

static void a_mutex_is_held_only_by_the_thread_that_took_it(void **state)
{
	pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
	pthread_t other;
	void *answer;

	lock_acquire(&first);
	assert_true(lock_is_held(&first));
	assert_false(lock_is_held(&second));
	assert_int_equal(pthread_create(&other, NULL, ask_from_another_thread, &first), 0);
	pthread_join(other, &answer);
	assert_null(answer);

	lock_acquire(&second);
	lock_release(&first);
	assert_false(lock_is_held(&first));
	assert_true(lock_is_held(&second));
	lock_release(&second);
}

static void reading_is_told_from_writing(void **state)
{
	pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;

	lock_acquire_read(&rwlock);
	assert_true(lock_try_acquire_read(&rwlock));
	lock_release_rwlock(&rwlock);
	assert_true(lock_is_held(&rwlock));
	assert_false(lock_is_held_for_writing(&rwlock));
	lock_release_rwlock(&rwlock);

	lock_acquire_write(&rwlock);
	assert_false(lock_try_acquire_read(&rwlock));
	assert_true(lock_is_held_for_writing(&rwlock));
	lock_release_rwlock(&rwlock);
	assert_false(lock_is_held(&rwlock));
}

static void more_locks_than_the_list_holds_are_all_held(void **state)
{
	pthread_mutex_t mutexes[50];

	for (size_t i = 0; i < COUNT_OF(mutexes); i++) {
		pthread_mutex_init(&mutexes[i], NULL);
		lock_acquire(&mutexes[i]);
	}
	for (size_t i = 0; i < COUNT_OF(mutexes); i++) {
		assert_true(lock_is_held(&mutexes[i]));
		lock_release(&mutexes[i]);
	}
	assert_false(lock_is_held(&mutexes[0]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_mutex_is_held_only_by_the_thread_that_took_it),
		cmocka_unit_test(reading_is_told_from_writing),
		cmocka_unit_test(more_locks_than_the_list_holds_are_all_held),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
