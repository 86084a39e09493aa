#include "fs/pin.h"

#include "fs/expiry.h"
#include "fs/file.h"

#include <stdio.h>

#define STREAK_MIN 64
#define PINNED_SIZE_MAX ((size_t)256 << 10)
/* Whoever breaks a pin must look the name up again, and the kernel does that only once. */
#define PAUSE_SECONDS 30

static time_t seconds_now(void)
{
	return clock_read(CLOCK_MONOTONIC_COARSE).tv_sec;
}

static bool is_on_a_streak(struct call *call)
{
	struct streak *streak = &call->scope->streak;

	if (streak->reader != call->caller.pid)
		streak->opens = 0;
	streak->reader = call->caller.pid;
	return ++streak->opens >= STREAK_MIN && seconds_now() >= streak->paused_until;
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
	    node->size != size || call->stamp != call->scope->stamp)
		return false;
	node->pinned = true;
	predict(&call->scope->streak, node);
	return true;
}

void pin_try(struct call *call, struct handle *handle)
{
	struct fuse_bufvec pages = FUSE_BUFVEC_INIT(handle->content.size);

	if (!handle->content.size || !pin(call, handle->content.size))
		return;
	pages.buf[0].mem = handle->content.data;
	handle->paged = true;
	if (fuse_lowlevel_notify_store(call->mount->session, node_id(call->mount, call->node), 0,
				       &pages, FUSE_BUF_NO_SPLICE) < 0)
		pin_finish(call->mount, handle);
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

void pin_finish(struct mount *mount, struct handle *handle)
{
	LOCKED(&mount->lock);

	if (handle->paged)
		handle->node->pinned = false;
	handle->paged = false;
	/* The kernel has moved the size by itself, even for a write that came to nothing. */
	if (handle_may_write(handle) && !handle->node->pinned)
		handle->node->size = 0;
}

bool pin_break_locked(struct mount *mount, struct node *node)
{
	if (!node->pinned)
		return false;
	node_scope(node)->streak.paused_until = seconds_now() + PAUSE_SECONDS;
	if (node->state == NODE_NAMED) {
		node_detach(mount, node, NODE_OUTDATED);
		expiry_add(mount->expiry, node_id(mount, node->parent), node->name);
	}
	return true;
}

bool pin_break(struct mount *mount, struct node *node)
{
	LOCKED(&mount->lock);

	return pin_break_locked(mount, node);
}
