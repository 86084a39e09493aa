#include "store/records/watchers.h"

#include <utlist.h>

void watchers_init(struct watcher_list *list)
{
	*list = (struct watcher_list){.lock = PTHREAD_RWLOCK_INITIALIZER};
}

void watchers_add(struct watcher_list *list, struct watcher *watcher)
{
	pthread_rwlock_wrlock(&list->lock);
	LL_APPEND(list->first, watcher);
	pthread_rwlock_unlock(&list->lock);
}

void watchers_remove(struct watcher_list *list, struct watcher *watcher)
{
	pthread_rwlock_wrlock(&list->lock);
	LL_DELETE(list->first, watcher);
	pthread_rwlock_unlock(&list->lock);
}

void watchers_tell_change(struct watcher_list *list, const struct change *change)
{
	pthread_rwlock_rdlock(&list->lock);
	for (const struct watcher *watcher = list->first; watcher; watcher = watcher->next)
		if (watcher->changed)
			watcher->changed(watcher->context, change);
	pthread_rwlock_unlock(&list->lock);
}

bool watchers_tell_failure(struct watcher_list *list, uint64_t collection, const struct error *err)
{
	bool told = false;

	pthread_rwlock_rdlock(&list->lock);
	for (const struct watcher *watcher = list->first; watcher; watcher = watcher->next) {
		if (watcher->failed)
			watcher->failed(watcher->context, collection, err);
		told |= watcher->failed != NULL;
	}
	pthread_rwlock_unlock(&list->lock);
	return told;
}
