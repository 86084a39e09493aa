/* What /proc says about the threads that call. Each answer is only as of when it was read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A thread or a process. The start time tells it from a later one with the same id. */
struct process {
	pid_t id;
	uint64_t started;
};

struct process_info {
	struct process self;
	pid_t parent; /* a thread's is its process; 0 for a session leader */
	char command[16];
};

static inline bool process_equal(struct process a, struct process b)
{
	return a.id == b.id && a.started == b.started;
}

/*
 * False if /proc does not show it. It waits while the process is in execve, which may itself be
 * waiting for a flush: so neither call it in a flush, nor under a lock that one needs.
 */
bool process_read(pid_t id, struct process_info *info);
/* The same caution applies. */
bool process_has_exited(struct process process);
/* Whether it is this program, by itself or as `busybox NAME`. */
bool process_runs(const struct process_info *info, const char *name);
/* Its releases are named restic_VERSION_SYSTEM. */
bool process_is_restic(const struct process_info *info);

/* The process that a thread belongs to; the thread itself if /proc does not say. */
pid_t process_of_thread(pid_t thread);
/* Whether a signal that ends it, or SIGINT or SIGTERM, is pending. */
bool process_is_told_to_stop(pid_t thread);
/* For a flush: whether the thread, of user `uid`, is closing its files because it was killed. */
bool process_was_killed(pid_t thread, uid_t uid);
