/* Reading the clocks, and converting between timespecs and nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NANOSECONDS_PER_SECOND 1000000000

static inline int64_t time_to_nanoseconds(struct timespec time)
{
	return (int64_t)time.tv_sec * NANOSECONDS_PER_SECOND + time.tv_nsec;
}

static inline struct timespec time_from_nanoseconds(int64_t nanoseconds)
{
	return (struct timespec){nanoseconds / NANOSECONDS_PER_SECOND,
				 nanoseconds % NANOSECONDS_PER_SECOND};
}

static inline struct timespec clock_read(clockid_t clock)
{
	struct timespec now = {0};

	clock_gettime(clock, &now);
	return now;
}

static inline int64_t clock_nanoseconds(clockid_t clock)
{
	return time_to_nanoseconds(clock_read(clock));
}

static inline struct timespec time_now(void)
{
	return clock_read(CLOCK_REALTIME);
}

/* Seconds on the monotonic clock. */
static inline double time_elapsed(void)
{
	return (double)clock_nanoseconds(CLOCK_MONOTONIC) / NANOSECONDS_PER_SECOND;
}
