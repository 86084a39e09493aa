#include "fs/inode/handle.h"

#include <stdlib.h>
#include <utlist.h>

/* Enough for two of the largest files at once, with room beside it for the store to parse them. */
#define HELD_MAX ((size_t)384 << 20)
/* Handles this small may go a little past that, so that `errors` can still say what is wrong. */
#define SMALL_HANDLE ((size_t)64 << 10)
#define SMALL_RESERVE ((size_t)32 << 20)

int generated_open(struct call *call, struct handle *handle)
{
	const struct node_ops *ops = call->node->ops;
	int rc = ops->render(call, &handle->content);

	if (rc == 0)
		rc = buffer_check(&handle->content, &call->err);
	return rc < 0 ? rc : handle_charge(call, handle, handle->content.capacity);
}

const struct handle_ops generated_handle = {
	.size = sizeof(struct handle),
	.open = generated_open,
};

int handle_charge(struct call *call, struct handle *handle, size_t bytes)
{
	size_t charge = handle->ops->size + bytes;
	size_t limit = HELD_MAX + (bytes <= SMALL_HANDLE ? SMALL_RESERVE : 0);
	size_t change =
		charge - handle->charged; /* if negative, it wraps, and adding it subtracts */

	if (atomic_fetch_add(&call->mount->held, change) + change > limit &&
	    charge > handle->charged) {
		call->mount->held -= change;
		return error_set(
			&call->err, ENOMEM,
			"open files would hold more than %zu MiB; close some and try again",
			HELD_MAX >> 20);
	}
	handle->charged = charge;
	return 0;
}

static int check_access(struct call *call, const struct handle_ops *ops, int flags)
{
	if ((flags & O_ACCMODE) == O_RDONLY && !(flags & O_TRUNC))
		return 0;
	if (!ops->write)
		return call_refuse(call, "write");
	return ops->writes_change_nothing ? 0 : call_check_writable(call);
}

int handle_create(struct call *call, const struct handle_ops *ops, int flags, struct handle **out)
{
	struct mount *mount = call->mount;
	int rc = check_access(call, ops, flags);

	if (rc < 0)
		return rc;
	struct handle *handle = calloc(1, ops->size);
	if (!handle)
		return error_nomem(&call->err);
	handle->ops = ops;
	handle->node = call->node;
	handle->inode_id = call->id;
	handle->flags = flags;
	pthread_mutex_init(&handle->lock, NULL);

	lock_acquire(&mount->lock);
	handle->node->refs++;
	DL_APPEND(mount->handles, handle);
	lock_release(&mount->lock);

	rc = handle_charge(call, handle, 0);
	if (rc == 0 && ops->open)
		rc = ops->open(call, handle);
	if (rc < 0) {
		handle_destroy(mount, handle);
		return rc;
	}
	*out = handle;
	return 0;
}

void handle_destroy(struct mount *mount, struct handle *handle)
{
	if (!handle)
		return;
	/* The thread that replied to its last call may still hold the lock. */
	lock_acquire(&handle->lock);
	if (handle->ops->finish)
		handle->ops->finish(mount, handle);
	lock_release(&handle->lock);

	lock_acquire(&mount->lock);
	DL_DELETE(mount->handles, handle);
	lock_release(&mount->lock);

	mount->held -= handle->charged;
	node_release(mount, handle->node, 1);
	buffer_finish(&handle->content);
	pthread_mutex_destroy(&handle->lock);
	free(handle);
}

void handle_describe(struct handle *handle, struct fuse_file_info *fi)
{
	fi->fh = (uintptr_t)handle;
	/* Through the page cache, a reader could see parts of two versions. */
	fi->direct_io = true;
	fi->noflush = !handle->ops->flush || !handle_may_write(handle) ||
		      (handle->ops->writes_change_nothing && (handle->flags & O_ACCMODE) == O_RDWR);
}

int handle_note(struct call *call, struct handle *handle, int rc)
{
	if (rc >= 0)
		return rc;
	if (handle->failure.code != call->err.code ||
	    strcmp(handle->failure.message, call->err.message) != 0)
		call_log(call, NULL);
	handle->failure = call->err;
	return rc;
}

struct span handle_slice(const struct handle *handle, uint64_t offset, size_t size)
{
	const struct buffer *content = &handle->content;

	if (offset >= content->size)
		return (struct span){0};
	size_t left = content->size - offset;
	return (struct span){content->data + offset, size < left ? size : left};
}
