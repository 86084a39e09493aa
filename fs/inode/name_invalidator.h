/*
 * Makes the kernel forget names. That needs the directory's lock, which the caller of the present
 * request may hold, so a thread of its own does it a moment later.
 */
#pragma once

#include "fs/inode/mount.h"

int name_invalidator_create(struct fuse_session *session, struct name_invalidator **out,
			    struct error *err);
/*
 * Returns whether the thread has stopped calling the kernel for good. Until it has, requests must
 * be answered, for it may be waiting for one.
 */
bool name_invalidator_stop(struct name_invalidator *invalidator);
void name_invalidator_destroy(struct name_invalidator *invalidator);

/* Does nothing without memory: a stale name still corrects itself at its next use. */
void name_invalidator_queue(struct name_invalidator *invalidator, fuse_ino_t parent,
			    const char *name);
/*
 * Waits until the names queued so far are forgotten. It gives up after half a second, since the
 * directory's lock may be held by a process that is waiting for this very thread.
 */
void name_invalidator_wait(struct name_invalidator *invalidator);
