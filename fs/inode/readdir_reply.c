#include "fs/inode/readdir_reply.h"

#include "fs/inode/call.h"

bool readdir_reply_add_row(struct readdir_reply *reply, const char *name, uint64_t offset,
			   const struct node_info *entry)
{
	fuse_req_t req = reply->call->req;
	size_t size = reply->plus ? fuse_add_direntry_plus(req, NULL, 0, name, NULL, 0)
				  : fuse_add_direntry(req, NULL, 0, name, NULL, 0);
	struct reply_row row = {.entry = *entry, .offset = offset, .name = reply->names.size};

	reply->full |= size > reply->room;
	if (reply->full)
		return false;
	reply->room -= size;
	buffer_add(&reply->rows, &row, sizeof(row));
	buffer_add(&reply->names, name, strlen(name) + 1);
	return true;
}

bool readdir_reply_add(struct readdir_reply *reply, const char *name, uint64_t cursor,
		       const struct node_info *entry)
{
	/*
	 * A provisional file that was committed during the listing is skipped here, since it is
	 * still listed among the provisional files at the end.
	 */
	for (size_t at = 0; at < reply->provisional_files.size;
	     at += strlen(reply->provisional_files.data + at) + 1)
		if (strcmp(reply->provisional_files.data + at, name) == 0)
			return true;
	return readdir_reply_add_row(reply, name, cursor + READDIR_DOTS, entry);
}

bool readdir_reply_visit(void *context, const struct item *item)
{
	struct readdir_reply *reply = context;
	struct node_info entry = {ops_of_kind(reply->call->node->ops->area, item->kind),
				  item->attrs,
				  item->kind == KIND_RECORD && !item->attrs.size ? CACHE_ALL : 0};

	return readdir_reply_add(reply, item->name, item->cursor, &entry);
}
