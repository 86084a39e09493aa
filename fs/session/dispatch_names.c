/* The requests that find, make, remove and move names. */
#include "fs/file/permissions.h"
#include "fs/file/user_file.h"
#include "fs/inode/handle.h"
#include "fs/inode/kernel_cache.h"
#include "fs/session/dispatch.h"

#include <limits.h>
#include <stdio.h>

static int check_name(struct call *call, const char *name)
{
	if (strlen(name) > NAME_MAX)
		return error_set(&call->err, ENAMETOOLONG, "a name has at most %d bytes", NAME_MAX);
	return 0;
}

/* Passes the caller's reference to the node to the kernel, which returns it with a FORGET. */
static void reply_entry(struct call *call, struct node *node, const struct node_info *entry)
{
	struct fuse_entry_param param;

	kernel_cache_describe(call, node, entry, &param);
	if (fuse_reply_entry(call->req, &param) < 0)
		node_release(call->mount, node, 1);
}

static void on_lookup(fuse_req_t req, fuse_ino_t id, const char *name)
{
	CALL(call, req, id);
	const struct node_ops *ops = call.node->ops;
	struct node_info entry;
	struct node *node;
	int rc;

	do {
		call_restart(&call);
		entry = (struct node_info){0};
		rc = check_name(&call, name);
		if (rc >= 0)
			rc = ops->lookup(&call, name, &entry);
		if (rc >= 0)
			rc = node_attach(&call, name, &entry, false, &node);
	} while (rc == -EAGAIN);
	if (rc < 0) {
		call_reply(&call, name, rc);
		return;
	}
	user_file_show_staged_attrs(&call, node, &entry);
	reply_entry(&call, node, &entry);
}

static void on_forget(fuse_req_t req, fuse_ino_t id, uint64_t count)
{
	struct mount *mount = fuse_req_userdata(req);

	node_release(mount, node_of(mount, id), count);
	fuse_reply_none(req);
}

/* Fails if the directory is read-only, or if its kind does not support the change. */
static int check_change(struct call *call, bool supported, const char *change)
{
	return supported ? call_check_writable(call) : call_refuse(call, change);
}

/* The mode and owner of something new in the call's directory. */
static struct node_info new_entry(struct call *call, mode_t mode)
{
	LOCKED(&call->mount->lock);
	bool inherits = call->node->setgid;
	struct timespec now = time_now();

	return (struct node_info){
		.attrs = {
			.mode = (mode & ALLPERMS) | (inherits && S_ISDIR(mode) ? S_ISGID : 0),
			.uid = call->caller.uid,
			.gid = inherits ? call->node->gid : call->caller.gid,
			.mtime = now,
			.ctime = now,
		}};
}

static void reply_made(struct call *call, const char *name, const struct node_info *entry, int rc)
{
	struct node *node;

	if (rc >= 0)
		rc = node_attach(call, name, entry, true, &node);
	if (rc < 0)
		call_reply(call, name, rc);
	else
		reply_entry(call, node, entry);
}

static void on_mkdir(fuse_req_t req, fuse_ino_t id, const char *name, mode_t mode)
{
	CALL(call, req, id);
	const struct node_ops *ops = call.node->ops;
	struct node_info entry = new_entry(&call, S_IFDIR | mode);
	int rc = check_change(&call, ops->mkdir, "make a folder");

	reply_made(&call, name, &entry, rc < 0 ? rc : ops->mkdir(&call, name, &entry));
}

static void on_symlink(fuse_req_t req, const char *target, fuse_ino_t id, const char *name)
{
	CALL(call, req, id);
	const struct node_ops *ops = call.node->ops;
	struct node_info entry = new_entry(&call, ACCESSPERMS);
	int rc = check_change(&call, ops->symlink, "make a symbolic link");

	reply_made(&call, name, &entry, rc < 0 ? rc : ops->symlink(&call, name, target, &entry));
}

/* Gives a new file's node, and a handle on it. */
static int create_file(struct call *call, const char *name, int flags, struct node_info *entry,
		       struct handle **handle)
{
	const struct node_ops *ops = call->node->ops;
	struct node *node;
	int rc = check_change(call, ops->create, "make a file");

	if (rc >= 0)
		rc = caller_check_sticky(call, name, STICKY_OVERWRITE);
	if (rc >= 0)
		rc = ops->create(call, name, entry);
	if (rc < 0)
		return rc;
	bool is_provisional = rc == 1;
	rc = node_attach(call, name, entry, true, &node);
	if (rc < 0)
		return rc;

	CALL_ON(child, call, node);
	struct open_file *file = NULL;
	if (is_provisional)
		rc = open_file_begin_provisional(&child, &entry->attrs, &file);
	if (rc >= 0)
		rc = handle_create(&child, entry->ops->handle, flags | O_TRUNC, handle);
	open_file_release(call->mount, file);
	if (rc < 0) {
		call->err = child.err;
		node_release(call->mount, node, 1);
	}
	return rc;
}

static void on_create(fuse_req_t req, fuse_ino_t id, const char *name, mode_t mode,
		      struct fuse_file_info *fi)
{
	CALL(call, req, id);
	struct node_info entry = new_entry(&call, mode);
	struct fuse_entry_param param;
	struct handle *handle;
	int rc = create_file(&call, name, fi->flags, &entry, &handle);

	if (rc < 0) {
		call_reply(&call, name, rc);
		return;
	}
	struct node *node = handle->node;
	entry.uncached |= CACHE_NAME;
	kernel_cache_describe_inode(&call, node, handle->inode_id, &entry, &param);
	handle_describe(handle, fi);
	if (fuse_reply_create(req, &param, fi) < 0) {
		handle_destroy(call.mount, handle);
		node_release(call.mount, node, 1);
	}
}

/* tar --xattrs makes a regular file this way. */
static void on_mknod(fuse_req_t req, fuse_ino_t id, const char *name, mode_t mode, dev_t device)
{
	CALL(call, req, id);
	struct node_info entry = new_entry(&call, mode);
	struct handle *handle;
	int rc = S_ISREG(mode) ? create_file(&call, name, O_WRONLY, &entry, &handle)
			       : call_refuse(&call, "make a special file");

	if (rc < 0) {
		call_reply(&call, name, rc);
		return;
	}
	CALL_ON(child, &call, handle->node);
	rc = handle->ops->sync(&child, handle);
	handle_destroy(call.mount, handle);
	if (rc == 0) {
		reply_entry(&call, child.node, &entry);
		return;
	}
	call_reply(&child, NULL, rc);
	node_release(call.mount, child.node, 1);
}

static void on_link(fuse_req_t req, fuse_ino_t id, fuse_ino_t parent, const char *name)
{
	CALL(call, req, parent);

	call_reply(&call, name, call_refuse(&call, "make a hard link"));
}

static void on_unlink(fuse_req_t req, fuse_ino_t id, const char *name)
{
	CALL(call, req, id);
	const struct node_ops *ops = call.node->ops;
	int rc = check_change(&call, ops->unlink, "remove a file");

	if (rc == 0)
		rc = caller_check_sticky(&call, name, STICKY_REMOVE);
	call_reply(&call, name, rc < 0 ? rc : ops->unlink(&call, name));
}

static void on_rmdir(fuse_req_t req, fuse_ino_t id, const char *name)
{
	CALL(call, req, id);
	const struct node_ops *ops = call.node->ops;
	int rc = check_change(&call, ops->rmdir, "remove a folder");

	call_reply(&call, name, rc < 0 ? rc : ops->rmdir(&call, name));
}

static void on_rename(fuse_req_t req, fuse_ino_t id, const char *name, fuse_ino_t new_id,
		      const char *new_name, unsigned flags)
{
	CALL(call, req, id);
	CALL(target, req, new_id);
	const struct node_ops *ops = call.node->ops;
	const struct node_ops *target_ops = target.node->ops;

	if (flags & ~RENAME_NOREPLACE) {
		fuse_reply_err(req, EINVAL);
		return;
	}
	int rc = check_change(&call, ops->rename, "rename");
	if (rc == 0)
		rc = caller_check_sticky(&call, name, STICKY_REMOVE);
	if (rc < 0) {
		call_reply(&call, name, rc);
		return;
	}
	rc = check_change(&target, target_ops->rename == ops->rename, "move that");
	if (rc == 0)
		rc = caller_check_sticky(&target, new_name, STICKY_REMOVE);
	if (rc == 0) {
		rc = ops->rename(&call, name, &target, new_name, !(flags & RENAME_NOREPLACE));
		target.err = call.err;
	}
	/* Log a failure under the new name, since the old one is often a temporary file. */
	call_reply(&target, new_name, rc);
}

void dispatch_names(struct fuse_lowlevel_ops *ops)
{
	ops->lookup = on_lookup;
	ops->forget = on_forget;
	ops->mkdir = on_mkdir;
	ops->symlink = on_symlink;
	ops->create = on_create;
	ops->mknod = on_mknod;
	ops->link = on_link;
	ops->unlink = on_unlink;
	ops->rmdir = on_rmdir;
	ops->rename = on_rename;
}
