/*
 * How the vecfs command talks to a daemon, beyond reading and writing its files.
 *
 * To wait for a collection's log to grow, open its stats.json, read "wal_last", and poll(2) that
 * handle for POLLPRI. It is raised once there is a later entry than at the open, or the collection
 * is gone.
 *
 * To learn how a daemon ended, open its memory file VECFS_OUTCOME through /proc/PID/fd while it
 * runs, and read that once it has exited. It holds a line: an empty one if all went well, and
 * otherwise the reason. A daemon that was killed leaves none.
 */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>

#define VECFS_OUTCOME "vecfs-outcome"

struct vecfs_failure {
	int32_t code; /* an errno, or 0 if nothing has failed */
	char message[512];
};

/* On an open file: why the latest call on that handle failed. */
#define VECFS_IOC_FAILURE _IOR('v', 0xf1, struct vecfs_failure)

/* On any open file or directory: the daemon's process id, in its own pid namespace. */
#define VECFS_IOC_DAEMON _IOR('v', 0xf2, int32_t)

/* What finds a daemon from another pid namespace, where its id is some other process's. */
struct vecfs_identity {
	int32_t caller; /* the calling thread's id in the daemon's namespace, or 0 */
	int32_t reserved;
	uint64_t outcome_inode; /* of VECFS_OUTCOME, or 0 */
};

/* On any open file or directory. */
#define VECFS_IOC_IDENTITY _IOR('v', 0xf3, struct vecfs_identity)

/* Where an import stopped. Both numbers count from the opening of the handle. */
struct vecfs_import_stop {
	uint64_t line;		    /* at which it failed, from 1 */
	uint64_t kept;		    /* the records before it, which are stored */
	struct vecfs_failure cause; /* without the numbers; code 0 if it did not stop at a line */
};

/* On an open `import`. */
#define VECFS_IOC_IMPORT_STOP _IOR('v', 0xf4, struct vecfs_import_stop)

/*
 * On any open file or directory: 1 if the mount's options choose the embedder of new collections,
 * and 0 if a client may choose for itself.
 */
#define VECFS_IOC_CHOOSES_EMBEDDER _IOR('v', 0xf5, int32_t)
