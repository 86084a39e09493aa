/* FUSE's requests, in groups. Each group puts its own functions in the table. */
#pragma once

#include "fs/inode/mount.h"

void dispatch_names(struct fuse_lowlevel_ops *ops);
void dispatch_attrs(struct fuse_lowlevel_ops *ops);
void dispatch_xattrs(struct fuse_lowlevel_ops *ops);
void dispatch_io(struct fuse_lowlevel_ops *ops);
void dispatch_locks(struct fuse_lowlevel_ops *ops);
void dispatch_listing(struct fuse_lowlevel_ops *ops);
