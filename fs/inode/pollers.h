/* Those who poll a collection's stats.json, waiting for its log to grow. See control.h. */
#pragma once

#include "fs/inode/mount.h"

/* Starts as {0}. The mount's lock guards it. */
struct poller {
	uint64_t collection;
	struct fuse_pollhandle *waiter; /* it is in the mount's list while it has one */
	struct poller *prev, *next;
};

/* Takes over `waiter`, and frees the previous one. With NULL, the poller stops waiting. */
void poller_set(struct mount *mount, struct poller *poller, uint64_t collection,
		struct fuse_pollhandle *waiter);
/* Makes the pollers of a collection, or for 0 all pollers, poll again. */
void pollers_wake(struct mount *mount, uint64_t collection);
