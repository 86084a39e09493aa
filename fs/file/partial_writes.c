#include "fs/file/partial_writes.h"

#include "fs/callers/programs.h"
#include "fs/file/user_file.h"

#include <stdlib.h>

struct pieces {
	struct node *node;
	struct open_file *file;
	struct piecework work;
	struct buffer content;
	struct pieces *next;
};

struct process pieces_writer(const struct call *call)
{
	struct process_info info;

	if (process_read(process_of_thread(call->caller.pid), &info) &&
	    program_has(&info, PROGRAM_WRITES_IN_PIECES))
		return info.self;
	return (struct process){0};
}

int pieces_keep(struct call *call, struct piecework work, struct buffer *content)
{
	struct mount *mount = call->mount;
	struct pieces *pieces = malloc(sizeof(*pieces));

	if (!pieces)
		return error_nomem(&call->err);
	LOCKED(&mount->lock);
	*pieces = (struct pieces){call->node, call->node->file, work, *content, mount->pieces};
	pieces->node->refs++;
	pieces->file->users++;
	mount->pieces = pieces;
	mount->held += content->capacity;
	*content = (struct buffer){0};
	return 0;
}

/* The link to the first that `writer` left: of `node`, or of any file if that is NULL. */
static struct pieces **find(struct mount *mount, pid_t writer, const struct node *node)
{
	struct pieces **link = &mount->pieces;

	while (*link && ((*link)->work.writer.id != writer || (node && (*link)->node != node)))
		link = &(*link)->next;
	return link;
}

static struct pieces *take(struct mount *mount, pid_t writer, const struct node *node)
{
	LOCKED(&mount->lock);
	struct pieces **link = find(mount, writer, node), *pieces = *link;

	if (pieces) {
		*link = pieces->next;
		mount->held -= pieces->content.capacity;
	}
	return pieces;
}

static void destroy(struct mount *mount, struct pieces *pieces)
{
	file_release(mount, pieces->file);
	node_release(mount, pieces->node, 1);
	buffer_finish(&pieces->content);
	free(pieces);
}

static bool any_kept(struct mount *mount)
{
	LOCKED(&mount->lock);

	return mount->pieces;
}

bool pieces_are_left(const struct call *call)
{
	if (!any_kept(call->mount))
		return false;
	pid_t writer = process_of_thread(call->caller.pid);
	LOCKED(&call->mount->lock);
	return *find(call->mount, writer, call->node);
}

bool pieces_resume(struct call *call, struct piecework *work, struct buffer *content)
{
	struct mount *mount = call->mount;
	struct pieces *pieces =
		any_kept(mount) ? take(mount, process_of_thread(call->caller.pid), call->node)
				: NULL;

	if (!pieces)
		return false;
	*work = pieces->work;
	*content = pieces->content;
	pieces->content = (struct buffer){0};
	destroy(mount, pieces);
	return true;
}

static void list_writers(struct mount *mount, struct buffer *out)
{
	LOCKED(&mount->lock);

	for (const struct pieces *pieces = mount->pieces; pieces; pieces = pieces->next)
		if (!pieces->next || !process_equal(pieces->work.writer, pieces->next->work.writer))
			buffer_add(out, &pieces->work.writer, sizeof(struct process));
}

static void abandon(struct call *call, struct pieces *pieces)
{
	CALL_ON(file, call, pieces->node);

	error_fill(&file.err, EINTR, "its writer left before the last piece, so nothing changed");
	call_log(&file, NULL);
	destroy(call->mount, pieces);
}

void pieces_sweep(struct call *call)
{
	CLEANUP(buffer_finish) struct buffer list = {0};

	list_writers(call->mount, &list);
	const struct process *writers = (const struct process *)list.data;
	for (size_t i = 0; i < list.size / sizeof(*writers); i++) {
		if (!process_has_exited(writers[i]))
			continue;
		for (struct pieces *pieces; (pieces = take(call->mount, writers[i].id, NULL));)
			abandon(call, pieces);
	}
}

void pieces_finish(struct mount *mount)
{
	while (mount->pieces)
		destroy(mount, take(mount, mount->pieces->work.writer.id, NULL));
}
