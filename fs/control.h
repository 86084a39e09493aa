/*
 * How the vecfs command talks to a daemon, beyond reading and writing its files.
 *
 * To wait for a collection's log to grow, open its stats.json, read "wal_last", and poll(2) that
 * handle for POLLPRI. It is raised once there is a later entry than at the open, or the collection
 * is gone.
 */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>

struct vecfs_failure {
	int32_t code; /* an errno, or 0 if nothing has failed */
	char message[512];
};

/* On an open file: why the latest call on that handle failed. */
#define VECFS_IOC_FAILURE _IOR('v', 0xf1, struct vecfs_failure)

/* On any open file or directory: the daemon's process id. */
#define VECFS_IOC_DAEMON _IOR('v', 0xf2, int32_t)
