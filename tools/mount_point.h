/* Paths and the mount table. */
#pragma once

#include "index/base/bytes.h"

#include <sys/types.h>

/* Sets `out` to the canonical form of a path, whose end may be missing or a stale mount. */
int path_resolve(const char *path, struct buffer *out, struct error *err);
/* Whether a canonical path is `top` or lies under it. */
bool path_is_within(const char *path, const char *top);
/* Makes the missing folders that lead to `path`, which is not empty. */
int path_make_parents(const char *path, mode_t mode, struct error *err);

/* Whether the topmost mount on a canonical path is vecfs's. If so, sets `store` to its store. */
bool mount_point_find(const char *path, struct buffer *store);
/* Whether it is a FUSE mount whose daemon has died. */
bool mount_point_is_stale(const char *path);
