/* The daemon: it owns the store and the log, and lends them to the mount and the server. */
#pragma once

#include "fs/fs.h"
#include "tools/serve/server.h"

struct daemon_options {
	const char *store_path;	    /* absolute, or an address */
	struct store_options store; /* less its holder and callback */
	struct fs_options mount;    /* less its source, signals and outcome; no path, no mount */
	struct server_options server;
	bool has_remote_option; /* one was given that only a remote store takes */
	bool use_syslog;	/* rather than standard error */
};

/*
 * Opens the store, and serves it until it is unmounted or the process gets SIGTERM, SIGINT or
 * SIGHUP. Then it closes the store, and leaves the outcome for `vecfs unmount` (fs/control.h). It
 * starts threads, so fork first.
 */
int daemon_run(const struct daemon_options *options, struct error *err);
