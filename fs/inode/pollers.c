#include "fs/inode/pollers.h"

#include <utlist.h>

static void remove_poller(struct mount *mount, struct poller *poller)
{
	assert(lock_is_held(&mount->lock));
	DL_DELETE(mount->pollers, poller);
	fuse_pollhandle_destroy(poller->waiter);
	poller->waiter = NULL;
}

void poller_set(struct mount *mount, struct poller *poller, uint64_t collection,
		struct fuse_pollhandle *waiter)
{
	LOCKED(&mount->lock);

	if (poller->waiter)
		remove_poller(mount, poller);
	if (!waiter)
		return;
	poller->collection = collection;
	poller->waiter = waiter;
	DL_APPEND(mount->pollers, poller);
}

void pollers_wake(struct mount *mount, uint64_t collection)
{
	LOCKED(&mount->lock);

	for (struct poller *poller = mount->pollers, *next; poller; poller = next) {
		next = poller->next;
		if (collection && poller->collection != collection)
			continue;
		/* Unlike other notifications this never blocks, so it is safe under the lock. */
		fuse_lowlevel_notify_poll(poller->waiter);
		remove_poller(mount, poller);
	}
}
