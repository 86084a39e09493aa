/* The threads that take the kernel's requests. */
#pragma once

#include "fs/inode/mount.h"

#include <fcntl.h>
#include <signal.h>

/*
 * Set in the open flags of a WRITE whose caller may not keep a file's set-ID bits. The kernel says
 * so in a field that libfuse drops, and the loop copies that to this bit, which an open file never
 * has.
 */
#define LOOP_WRITE_CLEARS_SET_ID O_NOCTTY

/*
 * Serves the session until it is unmounted, or one of `stop_signals` comes. The
 * caller has those blocked. It returns once every request that was taken is answered, and leaves
 * the device non-blocking. It sets *is_stopping before it waits for them.
 */
int loop_run(struct fuse_session *session, sigset_t stop_signals, atomic_bool *is_stopping,
	     struct error *err);
