/*
 * Makes the kernel forget names. That needs the directory's lock, which the caller of the present
 * request may hold, so a thread of its own does it a moment later.
 */
#pragma once

#include "fs/inode/mount.h"

int name_invalidator_create(struct fuse_session *session, struct name_invalidator **out,
			    struct error *err);
/*
 * Asks the thread to stop, and returns whether it has left the kernel. Until it has, go on serving
 * requests: it may be waiting for a directory that one of them has locked.
 */
bool name_invalidator_stop(struct name_invalidator *invalidator);
void name_invalidator_destroy(struct name_invalidator *invalidator);

/* If memory is short it does nothing: a stale name is still corrected at its next use. */
void name_invalidator_queue(struct name_invalidator *invalidator, fuse_ino_t parent,
			    const char *name);
/*
 * Waits until the names queued so far are forgotten. It gives up after half a second, since the
 * directory's lock may be held by a process that is waiting for this very thread.
 */
void name_invalidator_wait(struct name_invalidator *invalidator);
