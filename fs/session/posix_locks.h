/*
 * flock, fcntl and open file description locks. The daemon keeps them, not the kernel, because a
 * handle must move to the latest version when it gets a lock and commit before it gives one up, and
 * because one file can be several inodes (inode_versions.h).
 *
 * A request that has to wait is kept in a list, and holds no thread. Whoever frees the lock answers
 * it. The lists have a mutex of their own, under which no other of the mount's is taken.
 */
#pragma once

#include "fs/inode/handle.h"

/* NULL without memory. */
struct posix_locks *posix_locks_create(void);
/* Fails the requests that still wait. Call it once no more are served, before unmounting. */
void posix_locks_fail_waiters(struct posix_locks *locks);
void posix_locks_destroy(struct posix_locks *locks);

/* Hold no handle's lock for these two. Each grants what has become free. */

/* A process has closed a descriptor, which ends its fcntl locks on that file. */
void posix_locks_release_owner(struct mount *mount, const struct node *node, uint64_t owner);
/* The handle's last descriptor is closed, which ends every lock that was taken through it. */
void posix_locks_release_handle(struct mount *mount, struct handle *handle);
