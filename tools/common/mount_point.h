/* The mount table. */
#pragma once

#include "index/base/bytes.h"

/* Whether the topmost mount on a canonical path is vecfs's. If so, sets `store` to its store. */
bool mount_point_find(const char *path, struct buffer *store);
/* Whether it is a FUSE mount whose daemon has died. */
bool mount_point_is_stale(const char *path);
/* Whether the store at this canonical path is mounted. If so, `path` is set to where. */
bool mount_point_of_store(const char *store, struct buffer *path);
