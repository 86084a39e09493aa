/* What follows -o in `vecfs mount`. */
#pragma once

#include "tools/cli/daemon.h"

/*
 * Applies a comma-separated list. It splits the list in place, and `options` points into it
 * afterwards. With `sloppy`, as for mount -s, unknown options are ignored.
 */
int mount_options_apply(char *list, bool sloppy, struct daemon_options *options, struct error *err);
