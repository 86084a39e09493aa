#include "fs/file/partial_writes.h"

#include "fs/callers/programs.h"

#include <stdlib.h>

struct suspended_write {
	struct node *node;
	struct open_file *file;
	struct partial_write partial;
	struct buffer content;
	struct suspended_write *next;
};

struct process partial_write_identify_writer(const struct call *call)
{
	struct process_info info;

	if (process_read(process_of_thread(call->caller.pid), &info) &&
	    program_has(&info, PROGRAM_WRITES_IN_PIECES))
		return info.self;
	return (struct process){0};
}

int partial_write_suspend(struct call *call, struct partial_write partial, struct buffer *content)
{
	struct mount *mount = call->mount;
	struct suspended_write *suspended = malloc(sizeof(*suspended));

	if (!suspended)
		return error_nomem(&call->err);
	LOCKED(&mount->lock);
	*suspended = (struct suspended_write){call->node, call->node->file, partial, *content,
					      mount->suspended};
	suspended->node->refs++;
	suspended->file->users++;
	mount->suspended = suspended;
	mount->held += content->capacity;
	*content = (struct buffer){0};
	return 0;
}

/* Points to the first suspended write of `writer`: to `node`, or to any file if that is NULL. */
static struct suspended_write **find(struct mount *mount, pid_t writer, const struct node *node)
{
	struct suspended_write **link = &mount->suspended;

	assert(lock_is_held(&mount->lock));
	while (*link && ((*link)->partial.writer.id != writer || (node && (*link)->node != node)))
		link = &(*link)->next;
	return link;
}

static struct suspended_write *take(struct mount *mount, pid_t writer, const struct node *node)
{
	LOCKED(&mount->lock);
	struct suspended_write **link = find(mount, writer, node), *suspended = *link;

	if (suspended) {
		*link = suspended->next;
		mount->held -= suspended->content.capacity;
	}
	return suspended;
}

static void destroy(struct mount *mount, struct suspended_write *suspended)
{
	open_file_release(mount, suspended->file);
	node_release(mount, suspended->node, 1);
	buffer_finish(&suspended->content);
	free(suspended);
}

static bool any_kept(struct mount *mount)
{
	LOCKED(&mount->lock);

	return mount->suspended;
}

bool partial_write_is_suspended(const struct call *call)
{
	if (!any_kept(call->mount))
		return false;
	pid_t writer = process_of_thread(call->caller.pid);
	LOCKED(&call->mount->lock);
	return *find(call->mount, writer, call->node);
}

bool partial_write_resume(struct call *call, struct partial_write *partial, struct buffer *content)
{
	struct mount *mount = call->mount;
	struct suspended_write *suspended =
		any_kept(mount) ? take(mount, process_of_thread(call->caller.pid), call->node)
				: NULL;

	if (!suspended)
		return false;
	*partial = suspended->partial;
	*content = suspended->content;
	suspended->content = (struct buffer){0};
	destroy(mount, suspended);
	return true;
}

static void list_writers(struct mount *mount, struct buffer *out)
{
	LOCKED(&mount->lock);

	for (const struct suspended_write *suspended = mount->suspended; suspended;
	     suspended = suspended->next)
		if (!suspended->next ||
		    !process_equal(suspended->partial.writer, suspended->next->partial.writer))
			buffer_add(out, &suspended->partial.writer, sizeof(struct process));
}

static void abandon(struct call *call, struct suspended_write *suspended)
{
	CALL_ON(file, call, suspended->node);

	error_fill(&file.err, EINTR, "its writer left before the last piece, so nothing changed");
	call_log(&file, NULL);
	destroy(call->mount, suspended);
}

void partial_writes_drop_abandoned(struct call *call)
{
	CLEANUP(buffer_finish) struct buffer list = {0};

	list_writers(call->mount, &list);
	const struct process *writers = (const struct process *)list.data;
	for (size_t i = 0; i < list.size / sizeof(*writers); i++) {
		if (!process_has_exited(writers[i]))
			continue;
		struct suspended_write *suspended = take(call->mount, writers[i].id, NULL);
		for (; suspended; suspended = take(call->mount, writers[i].id, NULL))
			abandon(call, suspended);
	}
}

void partial_writes_finish(struct mount *mount)
{
	while (mount->suspended)
		destroy(mount, take(mount, mount->suspended->partial.writer.id, NULL));
}
