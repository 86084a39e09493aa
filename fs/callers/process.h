/*
 * What /proc says about the threads that call. Each answer is only as of when it was read. A /proc
 * of another pid namespace has other processes under the same numbers, so it counts as showing
 * none.
 */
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
	pid_t parent;	/* a thread's is its process; 0 for a session leader */
	bool is_thread; /* and not the main thread of its process */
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
/* Whether it is this program, by itself or as `busybox NAME`. Only for programs.c. */
bool process_runs(const struct process_info *info, const char *name);

/* The process that a thread belongs to; the thread itself if /proc does not say. */
pid_t process_of_thread(pid_t thread);
/* Whether the thread belongs to the process. It does not read /proc. */
bool process_has_thread(pid_t process, pid_t thread);
/*
 * The type of file (S_IFDIR, S_IFLNK or S_IFREG) that the thread's system call would make, if that
 * call fails where the name exists. 0 for other calls, and if the daemon may not trace the thread.
 * The thread must be waiting for the daemon's reply. Not for a flush.
 */
mode_t process_exclusive_creation(pid_t thread);
/* Whether a signal that ends it, or SIGINT or SIGTERM, is pending. */
bool process_is_told_to_stop(pid_t thread);
/* Whether /proc shows the thread. Unlike process_read, it is safe in a flush. */
bool process_is_visible(pid_t thread);
/* For a flush: whether the thread, of user `uid`, is closing its files because it was killed. */
bool process_was_killed(pid_t thread, uid_t uid);
