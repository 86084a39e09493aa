#include "fs/inode/open_file.h"

#include "fs/inode/call.h"

#include <stdlib.h>
#include <utlist.h>

int open_file_retain(struct call *call, struct node *node, struct open_file **out)
{
	LOCKED(&call->mount->lock);

	if (!node->file) {
		node->file = calloc(1, sizeof(*node->file));
		if (!node->file)
			return error_nomem(&call->err);
		node->file->node = node;
		node_note_change(node);
		pthread_mutex_init(&node->file->change_lock, NULL);
	}
	node->file->users++;
	*out = node->file;
	return 0;
}

int open_file_begin_provisional(struct call *call, const struct attrs *attrs,
				struct open_file **out)
{
	int rc = open_file_retain(call, call->node, out);

	if (rc < 0)
		return rc;
	LOCKED(&call->mount->lock);
	struct open_file *file = *out;
	assert(!file->provisional);
	file->provisional = true;
	file->attrs = *attrs;
	file->stamp = call->stamp;
	DL_APPEND(call->mount->provisional_files, file);
	return 0;
}

void open_file_release(struct mount *mount, struct open_file *file)
{
	if (!file)
		return;
	LOCKED(&mount->lock);
	assert(file->users > 0);
	if (--file->users)
		return;
	assert(!file->working_copies && !file->inode_users);
	if (file->provisional) {
		DL_DELETE(mount->provisional_files, file);
		node_detach(mount, file->node, NODE_REMOVED);
	}
	file->node->file = NULL;
	buffer_finish(&file->metadata);
	pthread_mutex_destroy(&file->change_lock);
	free(file);
}

void open_file_list_provisional(struct mount *mount, const struct node *directory,
				struct buffer *out)
{
	LOCKED(&mount->lock);

	for (const struct open_file *file = mount->provisional_files; file; file = file->next) {
		const struct node *node = file->node;

		if (node->parent == directory && node->state == NODE_NAMED && !file->withdrawn)
			buffer_add(out, node->name, strlen(node->name) + 1);
	}
}
