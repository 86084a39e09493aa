/*
 * Reading directories. An offset is a key, not a position, so that removing names skips none:
 * "." and "..", then the kind's cursors, then the provisional files that there were when the
 * listing began.
 */
#include "fs/inode/handle.h"
#include "fs/inode/kernel_cache.h"
#include "fs/inode/readdir_reply.h"
#include "fs/session/dispatch.h"

#include <stdlib.h>

#define FIRST_PROVISIONAL ((uint64_t)1 << 62)

/* Its `content` has the names of the provisional files, each with a NUL. */
struct directory_handle {
	struct handle handle;
	struct listing *listing;
	struct buffer collected;
};

static struct node_info bare_entry(const struct node *node)
{
	return (struct node_info){.ops = node->ops, .attrs.ino = node->ino, .uncached = CACHE_ALL};
}

static void add_dots(struct readdir_reply *reply, uint64_t offset)
{
	const struct node *node = reply->call->node;
	LOCKED(&reply->call->mount->lock);
	struct node_info self = bare_entry(node);
	struct node_info parent = bare_entry(node->parent ? node->parent : node);

	if (offset < 1)
		readdir_reply_add_row(reply, ".", 1, &self);
	if (offset < READDIR_DOTS)
		readdir_reply_add_row(reply, "..", READDIR_DOTS, &parent);
}

static void add_provisional_files(struct readdir_reply *reply, uint64_t offset)
{
	const struct node_ops *ops = reply->call->node->ops;
	uint64_t key = FIRST_PROVISIONAL + READDIR_DOTS;

	for (size_t at = 0; at < reply->provisional_files.size && !reply->full;
	     at += strlen(reply->provisional_files.data + at) + 1) {
		const char *name = reply->provisional_files.data + at;
		struct node_info entry = {0};

		if (++key <= offset || ops->lookup(reply->call, name, &entry) < 0)
			continue;
		entry.uncached = CACHE_ALL;
		readdir_reply_add_row(reply, name, key, &entry);
	}
}

static int charge_listing(struct call *call, struct directory_handle *directory)
{
	size_t bytes = directory->collected.capacity +
		       (directory->listing ? listing_memory(directory->listing) : 0);
	int rc = bytes ? handle_charge(call, &directory->handle, bytes) : 0;

	if (rc < 0) {
		buffer_finish(&directory->collected);
		listing_destroy(directory->listing);
		directory->listing = NULL;
	}
	return rc;
}

static int fill_reply(struct readdir_reply *reply, struct directory_handle *directory,
		      uint64_t offset)
{
	struct call *call = reply->call;
	const struct node_ops *ops = call->node->ops;
	struct buffer *provisional_files = &directory->handle.content;
	int rc = 0;

	if (offset == 0) {
		buffer_finish(provisional_files);
		open_file_list_provisional(call->mount, call->node, provisional_files);
	}
	reply->provisional_files = buffer_span(provisional_files);
	reply->listing = &directory->listing;
	reply->collected = &directory->collected;
	reply->after = offset > READDIR_DOTS ? offset - READDIR_DOTS : 0;
	if (offset < READDIR_DOTS)
		add_dots(reply, offset);
	if (reply->after < FIRST_PROVISIONAL && ops->list)
		rc = ops->list(call, reply);
	if (rc == 0)
		rc = charge_listing(call, directory);
	if (rc < 0)
		return rc;
	add_provisional_files(reply, offset);
	if (provisional_files->failed || reply->rows.failed || reply->names.failed)
		return error_nomem(&call->err);
	return 0;
}

/* Gives the kernel the attributes too, where it may keep them. */
static size_t encode_plus(struct call *call, struct reply_row *row, const char *name, char *out,
			  size_t room)
{
	struct node_info *entry = &row->entry;
	struct fuse_entry_param param = {0};

	if ((entry->ops->cache & ~entry->uncached) == CACHE_ALL &&
	    !node_is_full(call->mount, call->node) &&
	    node_attach(call, name, entry, false, &row->node) == 0)
		kernel_cache_describe(call, row->node, entry, &param);
	else
		kernel_cache_identify(call, entry, &param.attr);
	return fuse_add_direntry_plus(call->req, out, room, name, &param, (off_t)row->offset);
}

static size_t encode(struct call *call, struct reply_row *row, const char *name, char *out,
		     size_t room)
{
	struct stat st = {0};

	kernel_cache_identify(call, &row->entry, &st);
	return fuse_add_direntry(call->req, out, room, name, &st, (off_t)row->offset);
}

static void send_reply(struct readdir_reply *reply, char *out, size_t room)
{
	struct call *call = reply->call;
	struct reply_row *rows = (void *)reply->rows.data;
	size_t count = reply->rows.size / sizeof(*rows);
	size_t used = 0;

	for (size_t i = 0; i < count; i++)
		used += (reply->plus ? encode_plus : encode)(
			call, &rows[i], reply->names.data + rows[i].name, out + used, room - used);
	if (fuse_reply_buf(call->req, out, used) == 0)
		return;
	for (size_t i = 0; i < count; i++)
		node_release(call->mount, rows[i].node, 1);
}

static void read_directory(fuse_req_t req, fuse_ino_t id, size_t room, off_t offset,
			   struct fuse_file_info *fi, bool plus)
{
	CALL(call, req, id);
	struct handle *handle = handle_of(fi);
	LOCKED(&handle->lock);
	CLEANUP(free_pointer) char *out = malloc(room);
	struct readdir_reply reply = {.call = &call, .plus = plus, .room = room};
	int rc = out ? fill_reply(&reply, (struct directory_handle *)handle, (uint64_t)offset)
		     : error_nomem(&call.err);

	if (rc < 0)
		call_reply(&call, NULL, rc);
	else
		send_reply(&reply, out, room);
	buffer_finish(&reply.rows);
	buffer_finish(&reply.names);
}

static void on_readdir(fuse_req_t req, fuse_ino_t id, size_t room, off_t offset,
		       struct fuse_file_info *fi)
{
	read_directory(req, id, room, offset, fi, false);
}

static void on_readdirplus(fuse_req_t req, fuse_ino_t id, size_t room, off_t offset,
			   struct fuse_file_info *fi)
{
	read_directory(req, id, room, offset, fi, true);
}

static void finish_directory(struct mount *mount, struct handle *handle)
{
	struct directory_handle *directory = (struct directory_handle *)handle;

	listing_destroy(directory->listing);
	buffer_finish(&directory->collected);
}

static void on_opendir(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	static const struct handle_ops ops = {
		.size = sizeof(struct directory_handle),
		.finish = finish_directory,
	};
	CALL(call, req, id);
	struct handle *handle;
	int rc = handle_create(&call, &ops, O_RDONLY, &handle);

	if (rc < 0) {
		call_reply(&call, NULL, rc);
		return;
	}
	fi->fh = (uintptr_t)handle;
	if (fuse_reply_open(req, fi) < 0)
		handle_destroy(call.mount, handle);
}

void dispatch_listing(struct fuse_lowlevel_ops *ops)
{
	ops->opendir = on_opendir;
	ops->readdir = on_readdir;
	ops->readdirplus = on_readdirplus;
}
