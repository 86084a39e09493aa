/* The threads that take the kernel's requests. */
#pragma once

#include "fs/mount.h"

#include <signal.h>

/*
 * Serves the session until it is unmounted, or one of `stop_signals` comes. The
 * caller has those blocked. It returns once every request that was taken is answered, and leaves
 * the device non-blocking.
 */
int loop_run(struct fuse_session *session, sigset_t stop_signals, struct error *err);
