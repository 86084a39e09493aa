/* The requests on an open file. */
#include "fs/control.h"
#include "fs/file/working_copy.h"
#include "fs/inode/handle.h"
#include "fs/nodes/alias.h"
#include "fs/session/dispatch.h"
#include "fs/session/loop.h"
#include "fs/session/posix_locks.h"

#include <poll.h>
#include <unistd.h>

static void reply_status(struct call *call, struct handle *handle, int rc)
{
	fuse_reply_err(call->req, handle_note(call, handle, rc) < 0 ? -rc : 0);
}

static void on_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	CALL(call, req, id);
	struct handle *handle;
	int rc = alias_open(&call, fi->flags, &handle);

	if (rc < 0) {
		call_reply(&call, NULL, rc);
		return;
	}
	handle_describe(handle, fi);
	if (fuse_reply_open(req, fi) < 0)
		handle_destroy(call.mount, handle);
}

static void on_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
		    struct fuse_file_info *fi)
{
	CALL(call, req, id);
	struct handle *handle = handle_of(fi);
	LOCKED(&handle->lock);
	struct span data = {0};
	int rc = 0;

	/*
	 * A read with no lock owner fills the page cache, for sendfile and the like. That would cut
	 * a stream at the size that the kernel has, so refuse it. Callers fall back on read(2).
	 */
	if (handle->ops->is_stream && !fi->lock_owner) {
		fuse_reply_err(req, EINVAL);
		return;
	}
	if (handle->ops == &working_copy_handle)
		rc = working_copy_check_read(&call, handle, (uint64_t)offset, size,
					     !fi->lock_owner);
	if (handle->ops->read)
		rc = handle->ops->read(&call, handle, (uint64_t)offset, size, &data);
	else
		data = handle_slice(handle, (uint64_t)offset, size);
	if (rc < 0)
		reply_status(&call, handle, rc);
	else
		fuse_reply_buf(req, data.data, data.size);
}

static void on_write(fuse_req_t req, fuse_ino_t id, const char *data, size_t size, off_t offset,
		     struct fuse_file_info *fi)
{
	CALL(call, req, id);
	struct handle *handle = handle_of(fi);
	LOCKED(&handle->lock);

	call.clears_set_id = fi->flags & LOOP_WRITE_CLEARS_SET_ID;
	if (!handle->written)
		handle->first_writer = fi->lock_owner;
	handle->last_writer = fi->lock_owner;
	handle->written = true;
	/* fcntl may have changed it since the open. */
	handle->flags = (handle->flags & ~O_APPEND) | (fi->flags & O_APPEND);

	int rc = handle->ops->write(&call, handle, (uint64_t)offset, (struct span){data, size});
	if (rc < 0)
		reply_status(&call, handle, rc);
	else
		fuse_reply_write(req, size);
}

/* fallocate only makes a file longer. No space is set aside. */
static void on_fallocate(fuse_req_t req, fuse_ino_t id, int mode, off_t offset, off_t length,
			 struct fuse_file_info *fi)
{
	struct handle *handle = handle_of(fi);
	uint64_t size = (uint64_t)offset + (uint64_t)length;

	if (mode || !handle->ops->truncate) {
		fuse_reply_err(req, EOPNOTSUPP);
		return;
	}
	CALL(call, req, id);
	LOCKED(&handle->lock);
	reply_status(&call, handle,
		     size > handle->content.size ? handle->ops->truncate(&call, handle, size) : 0);
}

static void on_flush(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	CALL(call, req, id);
	struct handle *handle = handle_of(fi);
	int rc = 0;

	/* Kernels before 5.16 send it in spite of noflush. */
	if (handle->ops->flush && handle_may_write(handle)) {
		LOCKED(&handle->lock);
		rc = handle_note(&call, handle, handle->ops->flush(&call, handle, fi->lock_owner));
	}
	posix_locks_release_owner(call.mount, call.node, fi->lock_owner);
	fuse_reply_err(req, rc < 0 ? -rc : 0);
}

/*
 * SEEK_DATA and SEEK_HOLE. No file has holes. If a file has shrunk since bsdtar's stat, bsdtar
 * would take the missing end for a hole. So a reader who may have an old size gets EINVAL, which
 * means that holes are not supported.
 */
static void on_lseek(fuse_req_t req, fuse_ino_t id, off_t offset, int whence,
		     struct fuse_file_info *fi)
{
	CALL(call, req, id);
	struct handle *handle = handle_of(fi);
	LOCKED(&handle->lock);
	struct node_info entry = {.ops = call.node->ops, .attrs.size = handle->content.size};
	/* A file that is generated as it is read, such as `export`, has its size only in stat. */
	int rc = handle->ops->read ? entry.ops->stat(&call, &entry) : 0;
	off_t size = (off_t)entry.attrs.size;

	if (rc < 0)
		call_reply(&call, NULL, rc);
	else if (handle->ops == &working_copy_handle &&
		 working_copy_may_expect_former_size(call.mount, handle))
		fuse_reply_err(req, EINVAL);
	else if (offset < 0 || offset >= size)
		fuse_reply_err(req, ENXIO);
	else
		fuse_reply_lseek(req, whence == SEEK_HOLE ? size : offset);
}

static void on_fsync(fuse_req_t req, fuse_ino_t id, int data_only, struct fuse_file_info *fi)
{
	CALL(call, req, id);
	struct handle *handle = handle_of(fi);
	LOCKED(&handle->lock);
	int rc = handle->ops->sync ? handle->ops->sync(&call, handle) : 0;

	if (rc == 0 && !store_is_read_only(call.subtree->store))
		rc = store_flush(call.subtree->store, &call.err);
	reply_status(&call, handle, rc);
}

static void on_release(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	struct handle *handle = handle_of(fi);

	if (handle->ops->release) {
		CALL(call, req, id);
		LOCKED(&handle->lock);
		handle_note(&call, handle, handle->ops->release(&call, handle));
	}
	posix_locks_release_handle(fuse_req_userdata(req), handle);
	handle_destroy(fuse_req_userdata(req), handle);
	fuse_reply_err(req, 0);
}

static void reply_failure(fuse_req_t req, struct handle *handle)
{
	struct vecfs_failure failure = {0};
	LOCKED(&handle->lock);

	failure.code = handle->failure.code;
	memcpy(failure.message, handle->failure.message,
	       strnlen(handle->failure.message, sizeof(failure.message) - 1));
	fuse_reply_ioctl(req, 0, &failure, sizeof(failure));
}

static void reply_import_stop(fuse_req_t req, struct handle *handle)
{
	struct vecfs_import_stop stop = {0};
	LOCKED(&handle->lock);

	if (handle->ops->describe_stop)
		handle->ops->describe_stop(handle, &stop);
	fuse_reply_ioctl(req, 0, &stop, sizeof(stop));
}

static void on_ioctl(fuse_req_t req, fuse_ino_t id, unsigned command, void *argument,
		     struct fuse_file_info *fi, unsigned flags, const void *input,
		     size_t input_size, size_t output_size)
{
	if (command == VECFS_IOC_FAILURE) {
		reply_failure(req, handle_of(fi));
	} else if (command == VECFS_IOC_IMPORT_STOP) {
		reply_import_stop(req, handle_of(fi));
	} else if (command == VECFS_IOC_DAEMON) {
		int32_t pid = getpid();

		fuse_reply_ioctl(req, 0, &pid, sizeof(pid));
	} else if (command == VECFS_IOC_IDENTITY) {
		const struct mount *mount = fuse_req_userdata(req);
		struct vecfs_identity identity = {.caller = fuse_req_ctx(req)->pid,
						  .outcome_inode = mount->options->outcome_inode};

		fuse_reply_ioctl(req, 0, &identity, sizeof(identity));
	} else if (command == VECFS_IOC_CHOOSES_EMBEDDER) {
		const struct mount *mount = fuse_req_userdata(req);
		int32_t chooses = store_has_chosen_embedder(mount->store);

		fuse_reply_ioctl(req, 0, &chooses, sizeof(chooses));
	} else {
		fuse_reply_err(req, ENOTTY);
	}
}

static void on_poll(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi,
		    struct fuse_pollhandle *waiter)
{
	CALL(call, req, id);
	struct handle *handle = handle_of(fi);
	unsigned events = POLLIN | POLLRDNORM | POLLOUT | POLLWRNORM;

	if (handle->ops->poll)
		events |= handle->ops->poll(&call, handle, waiter);
	else if (waiter)
		fuse_pollhandle_destroy(waiter);
	fuse_reply_poll(req, events);
}

void dispatch_io(struct fuse_lowlevel_ops *ops)
{
	ops->open = on_open;
	ops->read = on_read;
	ops->write = on_write;
	ops->fallocate = on_fallocate;
	ops->lseek = on_lseek;
	ops->flush = on_flush;
	ops->fsync = ops->fsyncdir = on_fsync;
	ops->release = ops->releasedir = on_release;
	ops->ioctl = on_ioctl;
	ops->poll = on_poll;
}
