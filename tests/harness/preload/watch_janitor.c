/*
 * Preloaded into the daemon, this shows a test when the janitor thread works and how long it asks
 * to sleep, and can keep it asleep. A pass of the janitor is what it does between two sleeps.
 * tests/harness/janitor.py is the other side.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define POLL_NANOSECONDS 5000000
#define NANOSECONDS_PER_SECOND 1000000000

/* Mapped from the file that $VECFS_JANITOR_WATCH names. */
static struct {
	_Atomic int64_t sleeps_begun, sleeps_ended;
	_Atomic int64_t longest_sleep; /* as asked for, in nanoseconds */
	_Atomic int64_t
		held_sleep; /* this sleep, from 1, lasts until the test changes the number */
} * watch;
static __typeof__(pthread_cond_clockwait) *real_wait;

__attribute__((constructor)) static void map_watch(void)
{
	const char *path = getenv("VECFS_JANITOR_WATCH");
	int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;

	watch = mmap(NULL, sizeof(*watch), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (watch == MAP_FAILED)
		abort();
	close(fd);
	real_wait = dlsym(RTLD_NEXT, "pthread_cond_clockwait");
}

static int64_t to_nanoseconds(const struct timespec *time)
{
	return time->tv_sec * NANOSECONDS_PER_SECOND + time->tv_nsec;
}

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return to_nanoseconds(&now);
}

int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
			   const struct timespec *until)
{
	char name[16];

	if (pthread_getname_np(pthread_self(), name, sizeof(name)) != 0 ||
	    strcmp(name, "vecfs-janitor") != 0)
		return real_wait(condition, mutex, clock, until);

	int64_t asked = to_nanoseconds(until) - read_clock(clock);
	if (asked > watch->longest_sleep)
		watch->longest_sleep = asked;

	int64_t sleep_number = ++watch->sleeps_begun;
	int rc = real_wait(condition, mutex, clock, until);

	/* A signal, which tells the janitor to stop, ends even a sleep that is held. */
	while (rc == ETIMEDOUT && watch->held_sleep == sleep_number) {
		int64_t end = read_clock(clock) + POLL_NANOSECONDS;
		struct timespec soon = {end / NANOSECONDS_PER_SECOND, end % NANOSECONDS_PER_SECOND};

		rc = real_wait(condition, mutex, clock, &soon);
	}
	watch->sleeps_ended++;
	return rc;
}
