/* The part of routes.h that belongs to no one route. */
#include "tools/serve/routes.h"

#include "index/base/lock.h"
#include "store/format/json/text.h"

#include <unistd.h>

pthread_mutex_t *api_lock_collection(struct api_call *call)
{
	pthread_mutex_t *lock = &call->api->collection_locks[collection_ino(call->collection) %
							     API_COLLECTION_LOCKS];

	lock_acquire(lock);
	return lock;
}

void api_unlock(pthread_mutex_t *const *lock)
{
	if (*lock)
		lock_release(*lock);
}

struct attrs api_new_attrs(const struct api *api, uint32_t mode)
{
	struct timespec now = time_now();

	return (struct attrs){.mode = mode & ~api->umask,
			      .uid = geteuid(),
			      .gid = getegid(),
			      .mtime = now,
			      .ctime = now};
}

int api_no_such_collection(struct api_call *call, struct span name)
{
	return error_set(call->err, ENOENT, "Collection [%s] does not exist", label_of(name).text);
}
