/* Paths on the host. */
#pragma once

#include "index/base/bytes.h"

#include <sys/types.h>

/* Sets `out` to the canonical form of a path, whose end may be missing or a stale mount. */
int path_resolve(const char *path, struct buffer *out, struct error *err);
/* Whether a canonical path is `top` or lies under it. */
bool path_is_within(const char *path, const char *top);
/* Makes the missing folders that lead to `path`, which is not empty. */
int path_make_parents(const char *path, mode_t mode, struct error *err);
/* Returns 1 if the folder has no entry at all, and 0 if it has. */
int path_is_empty_folder(const char *path, struct error *err);
