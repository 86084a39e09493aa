/* The user's own store: the one that the systemd unit mounts, with the same variables. */
#pragma once

#include "index/base/bytes.h"

/* Sets `out` to $VARIABLE, or if that is unset or empty, to `fallback` under the home folder. */
int user_path(const char *variable, const char *fallback, struct buffer *out, struct error *err);
/* Sets `out` to the store's canonical path, whether or not it exists. */
int own_store_path(struct buffer *out, struct error *err);
/* Sets `mount` to where the store is mounted. If it is not, this mounts it and says so. */
int own_store_mount(struct buffer *mount, struct error *err);
