/* The requests about a node's attributes. */
#include "fs/file/partial_writes.h"
#include "fs/file/user_file.h"
#include "fs/file/working_copy.h"
#include "fs/inode/handle.h"
#include "fs/inode/inode_versions.h"
#include "fs/inode/kernel_cache.h"
#include "fs/nodes/alias.h"
#include "fs/session/dispatch.h"

#include <limits.h>
#include <stdio.h>
#include <sys/statvfs.h>

#define REMOTE_BLOCK_SIZE 4096
#define REMOTE_BLOCKS ((uint64_t)1 << 38)

static void reply_attrs(struct call *call, struct fuse_file_info *fi)
{
	struct node_info entry = {.ops = call->node->ops};
	struct fuse_entry_param param;
	int rc = entry.ops->stat(call, &entry);

	if (rc < 0) {
		/*
		 * The file was removed or replaced. ESTALE makes the kernel look its name up again.
		 */
		if (rc == -ENOENT && entry.ops->is_user_file)
			inode_expect_retry(call);
		call_reply(call, NULL, rc == -ENOENT && !S_ISDIR(entry.ops->type) ? -ESTALE : rc);
		return;
	}
	/* lseek(SEEK_END) gives a handle, and needs the size of that handle's version. */
	if (fi && entry.ops->render) {
		entry.attrs.size = handle_of(fi)->content.size;
		entry.uncached = CACHE_ALL;
	} else if (fi && entry.ops->is_user_file) {
		entry.attrs.size = working_copy_size(handle_of(fi));
		entry.uncached = CACHE_ALL;
	}
	kernel_cache_describe(call, call->node, &entry, &param);
	fuse_reply_attr(call->req, &param.attr, param.attr_timeout);
}

static void on_getattr(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	CALL(call, req, id);

	reply_attrs(&call, fi);
}

static int truncate_handle(struct call *call, struct handle *handle, uint64_t size)
{
	LOCKED(&handle->lock);

	/* A stream, such as `import`, ignores truncation. */
	return handle->ops->truncate ? handle->ops->truncate(call, handle, size) : 0;
}

/* truncate(2) is an open, a truncation and a close. */
static int truncate_node(struct call *call, uint64_t size)
{
	const struct node_ops *ops = call->node->ops;
	struct handle *handle;

	if (ops->handle->write && !ops->handle->truncate)
		return 0;
	int rc = alias_open(call, size ? O_WRONLY : O_WRONLY | O_TRUNC, &handle);
	if (rc < 0)
		return rc;
	rc = truncate_handle(call, handle, size);
	if (rc == 0)
		rc = handle->ops->sync(call, handle);
	handle_destroy(call->mount, handle);
	return rc;
}

/* The open resumes the caller's suspended write, and the sync commits it. */
static int commit_partial_write(struct call *call)
{
	struct handle *handle;
	int rc = handle_create(call, &working_copy_handle, O_WRONLY, &handle);

	if (rc < 0)
		return rc;
	rc = handle->ops->sync(call, handle);
	handle_destroy(call->mount, handle);
	return rc;
}

static int change_attrs(struct call *call, const struct stat *st, int to_set)
{
	const struct node_ops *ops = call->node->ops;
	const struct attrs attrs = {
		.mode = st->st_mode & ALLPERMS,
		.uid = st->st_uid,
		.gid = st->st_gid,
		.mtime = to_set & FUSE_SET_ATTR_MTIME_NOW ? time_now() : st->st_mtim,
	};
	unsigned which = (to_set & FUSE_SET_ATTR_MODE ? SET_MODE : 0) |
			 (to_set & FUSE_SET_ATTR_UID ? SET_UID : 0) |
			 (to_set & FUSE_SET_ATTR_GID ? SET_GID : 0) |
			 (to_set & FUSE_SET_ATTR_MTIME ? SET_MTIME : 0);

	/* A truncation has set the time itself, if it changed anything. */
	if (to_set & FUSE_SET_ATTR_SIZE) {
		which &= ~SET_MTIME;
		if (!which)
			return 0;
	}
	if (!ops->set_attrs)
		return call_refuse(call, "change the owner, mode or time");
	int rc = call_check_writable(call);
	return rc < 0 || !which ? rc : ops->set_attrs(call, which, &attrs);
}

/*
 * Clears set-ID bits for a truncation or a chown. The kernel asks for that too, except for set-
 * group-ID on a file that its group cannot execute.
 */
static int clear_set_id(struct call *call, struct stat *st, int to_set)
{
	if (!(to_set & (FUSE_SET_ATTR_SIZE | FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID)) ||
	    call->caller.uid == 0 || !call->node->ops->is_user_file)
		return 0;
	int rc = call_check_writable(call);
	if (rc == 0)
		rc = user_file_clear_set_id(call);
	if (rc < 0)
		return rc;
	st->st_mode &= ~(mode_t)rc;
	return 0;
}

static void on_setattr(fuse_req_t req, fuse_ino_t id, struct stat *st, int to_set,
		       struct fuse_file_info *fi)
{
	CALL(call, req, id);
	int rc = clear_set_id(&call, st, to_set);

	if (rc == 0 && (to_set & FUSE_SET_ATTR_SIZE))
		rc = fi ? truncate_handle(&call, handle_of(fi), (uint64_t)st->st_size)
			: truncate_node(&call, (uint64_t)st->st_size);
	else if (rc == 0 && (to_set & FUSE_SET_ATTR_MTIME) && partial_write_is_suspended(&call))
		rc = commit_partial_write(&call);
	if (rc == 0)
		rc = change_attrs(&call, st, to_set);
	if (rc < 0) {
		call_reply(&call, NULL, rc);
		return;
	}
	call_restart(&call);
	reply_attrs(&call, NULL);
}

static void on_readlink(fuse_req_t req, fuse_ino_t id)
{
	CALL(call, req, id);
	CLEANUP(buffer_finish) struct buffer target = {0};
	int rc = call.node->ops->render(&call, &target);

	if (rc == 0)
		rc = buffer_check(&target, &call.err);
	if (rc < 0)
		call_reply(&call, NULL, rc);
	else
		fuse_reply_readlink(req, target.data);
}

static void on_statfs(fuse_req_t req, fuse_ino_t id)
{
	struct mount *mount = fuse_req_userdata(req);
	/* A server does not say how much room it has, and programs refuse a disk that has none. */
	struct statvfs st = {.f_bsize = REMOTE_BLOCK_SIZE,
			     .f_frsize = REMOTE_BLOCK_SIZE,
			     .f_blocks = REMOTE_BLOCKS,
			     .f_bfree = REMOTE_BLOCKS,
			     .f_bavail = REMOTE_BLOCKS};

	if (!store_can(mount->store, STORE_IS_REMOTE) &&
	    statvfs(store_path(mount->store), &st) < 0) {
		fuse_reply_err(req, errno);
		return;
	}
	st.f_namemax = NAME_MAX;
	fuse_reply_statfs(req, &st);
}

void dispatch_attrs(struct fuse_lowlevel_ops *ops)
{
	ops->getattr = on_getattr;
	ops->setattr = on_setattr;
	ops->readlink = on_readlink;
	ops->statfs = on_statfs;
}
