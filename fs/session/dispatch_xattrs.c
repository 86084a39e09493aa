/* A document's metadata as the extended attributes user.KEY. */
#include "fs/file/user_file.h"
#include "fs/session/dispatch.h"
#include "store/format/metadata.h"

#include <limits.h>
#include <sys/xattr.h>

#define PREFIX "user."

/*
 * The metadata key for an attribute, or NULL if it is not supported. That gets EOPNOTSUPP rather
 * than ENODATA, so that ls -l stops asking for the ACL of every file.
 */
static const char *key_of(const struct call *call, const char *name)
{
	const struct node_ops *ops = call->node->ops;

	if (!ops->has_metadata || strncmp(name, PREFIX, strlen(PREFIX)) != 0)
		return NULL;
	return name + strlen(PREFIX);
}

static void reply_value(struct call *call, int rc, const struct buffer *value, size_t room)
{
	if (rc == 0)
		rc = buffer_check(value, &call->err);
	if (rc == -ENODATA)
		fuse_reply_err(call->req, ENODATA);
	else if (rc < 0)
		call_reply(call, NULL, rc);
	else if (!room)
		fuse_reply_xattr(call->req, value->size);
	else if (value->size > room)
		fuse_reply_err(call->req, ERANGE);
	else
		fuse_reply_buf(call->req, value->data, value->size);
}

static void on_getxattr(fuse_req_t req, fuse_ino_t id, const char *name, size_t room)
{
	CALL(call, req, id);
	CLEANUP(buffer_finish) struct buffer metadata = {0};
	CLEANUP(buffer_finish) struct buffer value = {0};
	const char *key = key_of(&call, name);

	if (!key) {
		fuse_reply_err(req, EOPNOTSUPP);
		return;
	}
	int rc = user_file_get_metadata(&call, &metadata);
	if (rc == 0)
		rc = metadata_get(buffer_span(&metadata), key, &value, &call.err);
	reply_value(&call, rc, &value, room);
}

static int list_names(struct call *call, struct buffer *names)
{
	CLEANUP(buffer_finish) struct buffer metadata = {0};
	CLEANUP(buffer_finish) struct buffer keys = {0};
	int rc = user_file_get_metadata(call, &metadata);

	if (rc == 0)
		rc = metadata_keys(buffer_span(&metadata), &keys, &call->err);
	if (rc < 0)
		return rc;
	for (size_t at = 0, size; at < keys.size; at += size + 1) {
		size = strlen(keys.data + at);
		/*
		 * Leave out a name that is empty or too long. The kernel would refuse to fetch it,
		 * which would fail a copy of the file.
		 */
		if (size && strlen(PREFIX) + size <= XATTR_NAME_MAX) {
			buffer_add_text(names, PREFIX);
			buffer_add(names, keys.data + at, size + 1);
		}
	}
	return 0;
}

static void on_listxattr(fuse_req_t req, fuse_ino_t id, size_t room)
{
	CALL(call, req, id);
	CLEANUP(buffer_finish) struct buffer names = {0};
	const struct node_ops *ops = call.node->ops;

	reply_value(&call, ops->has_metadata ? list_names(&call, &names) : 0, &names, room);
}

static void change(fuse_req_t req, fuse_ino_t id, const char *name, struct span value, int flags)
{
	CALL(call, req, id);
	const char *key = key_of(&call, name);

	if (!key) {
		fuse_reply_err(req, EOPNOTSUPP);
		return;
	}
	int rc = call_check_writable(&call);
	if (rc == 0)
		rc = user_file_change_metadata(&call, key, value, flags);
	if (rc == -ENODATA)
		fuse_reply_err(req, ENODATA);
	else
		call_reply(&call, NULL, rc);
}

static void on_setxattr(fuse_req_t req, fuse_ino_t id, const char *name, const char *value,
			size_t size, int flags)
{
	change(req, id, name, (struct span){size ? value : "", size}, flags);
}

static void on_removexattr(fuse_req_t req, fuse_ino_t id, const char *name)
{
	change(req, id, name, (struct span){0}, XATTR_REPLACE);
}

void dispatch_xattrs(struct fuse_lowlevel_ops *ops)
{
	ops->getxattr = on_getxattr;
	ops->listxattr = on_listxattr;
	ops->setxattr = on_setxattr;
	ops->removexattr = on_removexattr;
}
