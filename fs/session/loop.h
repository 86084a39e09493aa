/* The threads that take the kernel's requests. */
#pragma once

#include "fs/inode/mount.h"

#include <signal.h>

/*
 * Whether the WRITE that this thread is serving comes from a caller who may not keep a file's
 * set-ID bits. The kernel says so, but libfuse does not pass it on.
 */
bool loop_write_clears_set_id(void);

/*
 * Serves the session until it is unmounted, or one of `stop_signals` comes. The
 * caller has those blocked. It returns once every request that was taken is answered, and leaves
 * the device non-blocking.
 */
int loop_run(struct fuse_session *session, sigset_t stop_signals, struct error *err);
