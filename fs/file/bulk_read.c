#include "fs/file/bulk_read.h"

#include "fs/file/user_file.h"

#include <stdio.h>

#define STREAK_MIN 64
#define PINNED_SIZE_MAX ((size_t)256 << 10)

static bool is_on_a_streak(struct call *call)
{
	struct streak *streak = &call->scope->streak;

	if (streak->reader != call->caller.pid)
		streak->opens = 0;
	streak->reader = call->caller.pid;
	return ++streak->opens >= STREAK_MIN;
}

/* Children are in the order in which they were listed, which is the order that tar takes. */
static void predict(struct streak *streak, const struct node *node)
{
	const struct node *next = node->hh.next;
	bool is_small = next && next->size && next->size <= PINNED_SIZE_MAX;

	streak->follows_listing = is_small && strcmp(streak->next, node->name) == 0;
	streak->stamp = 0;
	snprintf(streak->next, sizeof(streak->next), "%s", next ? next->name : "");
}

static bool pin(struct call *call, size_t size)
{
	LOCKED(&call->mount->lock);
	struct node *node = call->node;

	if (node->ops != &record_ops || !is_on_a_streak(call) || size > PINNED_SIZE_MAX)
		return false;
	/* Nobody else may be using the inode, and the kernel must have the size of this version. */
	if (node->state != NODE_NAMED || node->file->users > 1 || !node->cached ||
	    call->id != node_id(call->mount, node) || node->size != size ||
	    call->stamp != call->scope->stamp)
		return false;
	predict(&call->scope->streak, node);
	return true;
}

void pin_try(struct call *call, struct handle *handle)
{
	struct fuse_bufvec pages = FUSE_BUFVEC_INIT(handle->content.size);

	if (!handle->content.size || !pin(call, handle->content.size))
		return;
	pages.buf[0].mem = handle->content.data;
	handle->paged = fuse_lowlevel_notify_store(call->mount->session, call->id, 0, &pages,
						   FUSE_BUF_NO_SPLICE) == 0;
}

void pin_read_ahead(struct call *call)
{
	CLEANUP(buffer_finish) struct buffer content = {0};
	struct streak *streak = &call->scope->streak;
	char name[NAME_SIZE];
	struct place place = {call->scope->collection, AREA_RECORDS, name};
	struct attrs attrs;

	pthread_mutex_lock(&call->mount->lock);
	bool is_wanted = streak->follows_listing;
	memcpy(name, streak->next, sizeof(name));
	pthread_mutex_unlock(&call->mount->lock);
	if (!is_wanted || file_read(&place, &content, &attrs, &call->err) < 0)
		return;

	LOCKED(&call->mount->lock);
	if (strcmp(name, streak->next) != 0)
		return;
	buffer_finish(&streak->content);
	streak->content = content;
	streak->attrs = attrs;
	streak->stamp = call->stamp;
	content = (struct buffer){0};
}

bool pin_take_ahead(struct call *call, struct buffer *out, struct attrs *attrs)
{
	LOCKED(&call->mount->lock);
	struct streak *streak = &call->scope->streak;

	if (streak->stamp != call->scope->stamp || call->node->ops != &record_ops ||
	    strcmp(streak->next, call->node->name) != 0)
		return false;
	*out = streak->content;
	*attrs = streak->attrs;
	streak->content = (struct buffer){0};
	streak->stamp = 0;
	return true;
}
