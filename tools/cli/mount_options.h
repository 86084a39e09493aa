/* What follows -o in `vecfs mount` and `vecfs serve`. */
#pragma once

#include "tools/cli/daemon.h"

/* The lines that the help of both commands has. */
#define STORE_OPTIONS_HELP                                                                             \
	"      ro                answer queries, but refuse every change\n"                            \
	"      sync              make each change survive a power cut before it returns\n"             \
	"      memory=SIZE       for loaded indexes, such as 512M; half of the machine's by default\n" \
	"      embedder=NAME     for collections that name none; all-MiniLM-L6-v2 by default\n"        \
	"      embedders=FILE    JSON that says where to find other embedders\n"
#define SERVER_OPTIONS_HELP                                                                          \
	"      token_file=FILE   the token that clients must send; file modes do not guard a port\n" \
	"      no_token          serve on an address other than loopback with no token\n"            \
	"      cert=FILE         serve over TLS, with this certificate\n"                            \
	"      key=FILE          its private key\n"                                                  \
	"      allow_reset       honour the API's /reset, which deletes every collection\n"

/*
 * Applies a comma-separated list. It splits the list in place, and `options` points into it
 * afterwards. With `sloppy`, as for mount -s, unknown options are ignored.
 */
int mount_options_apply(char *list, bool sloppy, struct daemon_options *options, struct error *err);
/* Checks that the options suit each other and the store, and completes those of a remote one. */
int mount_options_check(const char *store, struct daemon_options *options, struct error *err);
