#include "fs/file/bulk_read.h"

#include <stdio.h>

#define CONSECUTIVE_OPENS_MIN 64
#define CACHED_SIZE_MAX ((size_t)256 << 10)

static bool count_open(struct call *call)
{
	struct bulk_reader *bulk = &call->subtree->bulk;

	if (bulk->reader != call->caller.pid)
		bulk->opens = 0;
	bulk->reader = call->caller.pid;
	return ++bulk->opens >= CONSECUTIVE_OPENS_MIN;
}

/* Children are in the order in which they were listed, which is the order that tar takes. */
static void predict(struct bulk_reader *bulk, const struct node *node)
{
	const struct node *next = node->hh.next;
	bool is_small = next && next->size && next->size <= CACHED_SIZE_MAX;

	bulk->follows_listing = is_small && strcmp(bulk->next, node->name) == 0;
	bulk->stamp = 0;
	snprintf(bulk->next, sizeof(bulk->next), "%s", next ? next->name : "");
}

static bool may_fill_page_cache(struct call *call, size_t size)
{
	LOCKED(&call->mount->lock);
	struct node *node = call->node;

	if (!call->mount->hears_every_change || node->ops != &record_ops || !count_open(call) ||
	    size > CACHED_SIZE_MAX)
		return false;
	/* Nobody else may be using the inode, and the kernel must have the size of this version. */
	if (node->state != NODE_NAMED || node->file->users > 1 || !node->cached ||
	    call->id != node_id(call->mount, node) || node->size != size ||
	    call->stamp != call->subtree->stamp)
		return false;
	predict(&call->subtree->bulk, node);
	return true;
}

void bulk_read_fill_page_cache(struct call *call, struct handle *handle)
{
	struct fuse_bufvec pages = FUSE_BUFVEC_INIT(handle->content.size);

	if (!handle->content.size || !may_fill_page_cache(call, handle->content.size))
		return;
	pages.buf[0].mem = handle->content.data;
	handle->paged = fuse_lowlevel_notify_store(call->mount->session, call->id, 0, &pages,
						   FUSE_BUF_NO_SPLICE) == 0;
}

void bulk_read_prefetch(struct call *call)
{
	CLEANUP(buffer_finish) struct buffer content = {0};
	struct bulk_reader *bulk = &call->subtree->bulk;
	char name[NAME_SIZE];
	struct place place = {call->subtree->collection, AREA_RECORDS, name};
	struct attrs attrs;

	lock_acquire(&call->mount->lock);
	bool is_wanted = bulk->follows_listing;
	memcpy(name, bulk->next, sizeof(name));
	lock_release(&call->mount->lock);
	if (!is_wanted || file_read(&place, &content, &attrs, &call->err) < 0)
		return;

	LOCKED(&call->mount->lock);
	if (strcmp(name, bulk->next) != 0)
		return;
	buffer_finish(&bulk->content);
	bulk->content = content;
	bulk->attrs = attrs;
	bulk->stamp = call->stamp;
	content = (struct buffer){0};
}

bool bulk_read_take_prefetched(struct call *call, struct buffer *out, struct attrs *attrs)
{
	LOCKED(&call->mount->lock);
	struct bulk_reader *bulk = &call->subtree->bulk;

	if (bulk->stamp != call->subtree->stamp || call->node->ops != &record_ops ||
	    strcmp(bulk->next, call->node->name) != 0)
		return false;
	*out = bulk->content;
	*attrs = bulk->attrs;
	bulk->content = (struct buffer){0};
	bulk->stamp = 0;
	return true;
}
