#include "fs/inode/pollers.h"

#include <utlist.h>

static void end_watch(struct mount *mount, struct watch *watch)
{
	DL_DELETE(mount->watches, watch);
	fuse_pollhandle_destroy(watch->waiter);
	watch->waiter = NULL;
}

void watch_set(struct mount *mount, struct watch *watch, uint64_t collection,
	       struct fuse_pollhandle *waiter)
{
	LOCKED(&mount->lock);

	if (watch->waiter)
		end_watch(mount, watch);
	if (!waiter)
		return;
	watch->collection = collection;
	watch->waiter = waiter;
	DL_APPEND(mount->watches, watch);
}

void watch_wake(struct mount *mount, uint64_t collection)
{
	LOCKED(&mount->lock);

	for (struct watch *watch = mount->watches, *next; watch; watch = next) {
		next = watch->next;
		if (watch->collection != collection)
			continue;
		/* This one notification never waits. */
		fuse_lowlevel_notify_poll(watch->waiter);
		end_watch(mount, watch);
	}
}
