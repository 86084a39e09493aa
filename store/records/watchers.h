/* The watchers of a store, and telling them. */
#pragma once

#include "store/store.h"

#include <pthread.h>

struct watcher_list {
	pthread_rwlock_t lock; /* held for reading while watchers are called */
	struct watcher *first;
};

void watchers_init(struct watcher_list *list);
void watchers_add(struct watcher_list *list, struct watcher *watcher);
void watchers_remove(struct watcher_list *list, struct watcher *watcher);

void watchers_tell_change(struct watcher_list *list, const struct change *change);
/* Returns whether any of them takes failures. */
bool watchers_tell_failure(struct watcher_list *list, uint64_t collection, const struct error *err);
