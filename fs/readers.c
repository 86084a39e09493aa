#include "fs/readers.h"

#include "fs/file.h"
#include "fs/process.h"

#include <utlist.h>

#define SIZE_UNKNOWN UINT64_MAX

void reading_begin(struct call *call, struct reading *reading)
{
	LOCKED(&call->mount->lock);

	reading->opener = call->caller.pid;
	reading->size = SIZE_UNKNOWN;
	DL_APPEND(call->node->file->readings, reading);
}

void reading_set_size(struct call *call, struct reading *reading, uint64_t size)
{
	struct mount *mount = call->mount;

	pthread_mutex_lock(&mount->lock);
	reading->size = size;
	bool differs = call->node->size != size;
	pthread_mutex_unlock(&mount->lock);
	/* Whoever committed this version may not have told the kernel yet. */
	if (differs)
		fuse_lowlevel_notify_inval_inode(mount->session, node_id(mount, call->node), -1, 0);
}

void reading_finish(struct mount *mount, struct open_file *file, struct reading *reading)
{
	LOCKED(&mount->lock);

	if (reading->prev)
		DL_DELETE(file->readings, reading);
}

/* The size that the caller opened last, if any. What differs between callers is not cached. */
static uint64_t size_opened(struct call *call, const struct node *node, struct entry *entry)
{
	LOCKED(&call->mount->lock);
	uint64_t size = SIZE_UNKNOWN;

	for (const struct reading *r = node->file ? node->file->readings : NULL; r; r = r->next) {
		if (r->size != entry->attrs.size)
			entry->uncached |= CACHE_ATTRS;
		if (r->opener == call->caller.pid)
			size = r->size;
	}
	return size;
}

void reading_overlay(struct call *call, const struct node *node, struct entry *entry)
{
	uint64_t size = size_opened(call, node, entry);
	struct process_info info;

	if (size != SIZE_UNKNOWN && size != entry->attrs.size &&
	    process_read(call->caller.pid, &info) &&
	    (process_runs(&info, "tar") || process_runs(&info, "rsync")))
		entry->attrs.size = size;
}
