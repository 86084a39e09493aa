/* Serving a store as a FUSE file system. This and control.h are all that other layers use. */
#pragma once

#include "store/store.h"

/* What /proc/mounts gives as the type, after "fuse.". */
#define FS_SUBTYPE "vecfs"

struct fs_options {
	const char *store_path, *mount_path; /* absolute */
	struct store_options store;	     /* less its holder and callbacks */
	bool allow_other, no_exec;
	bool use_syslog; /* rather than standard error */
	/* Called once the mount answers, on a thread of its own. Optional. */
	void (*ready)(void *context);
	void *context;
};

/*
 * Opens the store, mounts it, and serves it until it is unmounted or the process gets SIGTERM,
 * SIGINT or SIGHUP. Then it unmounts and closes. It starts threads, so fork first.
 */
int fs_serve(const struct fs_options *options, struct error *err);
