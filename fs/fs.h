/*
 * Serving a store as a FUSE file system. Other layers use only the headers in this folder, and not
 * those in its subfolders.
 */
#pragma once

#include "fs/error_log.h"
#include "store/store.h"

#include <signal.h>

/* What /proc/mounts gives as the type, after "fuse.". */
#define FS_SUBTYPE "vecfs"

struct fs_options {
	const char *source;	/* what /proc/mounts is to show as mounted */
	const char *mount_path; /* absolute */
	bool allow_other, no_exec;
	bool shortcuts; /* a new collection gets the optional links too; see links.h */
	/* The signals that end the mount. Every thread of the process must have them blocked. */
	sigset_t stop_signals;
	uint64_t outcome_inode; /* see control.h; 0 if there is no such file */
	/* Called once the mount answers, on a thread of its own. Optional. */
	void (*ready)(void *context);
	void *context;
};

/*
 * Mounts the store, and serves it until it is unmounted or a stop signal comes. Other threads may
 * use the store meanwhile. Failures go to `log`. On return the mount is gone, and holds nothing of
 * the store, which is still open.
 */
int fs_serve(struct store *store, struct error_log *log, const struct fs_options *options,
	     struct error *err);
