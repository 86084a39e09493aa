/* What follows -o in `vecfs mount`. */
#pragma once

#include "fs/fs.h"

/*
 * Applies a comma-separated list, which it cuts up and which must outlive `options`. With
 * `sloppy`, as for mount -s, it passes over options that it does not know.
 */
int mount_options_apply(char *list, bool sloppy, struct fs_options *options, struct error *err);
