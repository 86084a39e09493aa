/* Learning from inotify which parts of a folder have changed. */
#pragma once

#include "tools/sync/scope.h"

struct watch;

int watch_create(struct watch **out, struct error *err);
/* For `CLEANUP(watch_destroy) struct watch *watch`. */
void watch_destroy(struct watch **address);
/* Watches a directory. It fits `scan_options.enter`, with the watch as its context. */
int watch_directory(void *context, const char *path, int fd, struct error *err);
/*
 * Waits until something has changed and a short quiet has followed, and adds that to `changed`.
 * If `changed` is not empty to begin with, it waits for RETRY_SECONDS at most.
 */
int watch_wait(struct watch *watch, struct scope *changed, const struct cancel *cancel,
	       struct error *err);

#define RETRY_SECONDS 10
