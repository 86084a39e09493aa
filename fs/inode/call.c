#include "fs/inode/call.h"

#include "fs/callers/process.h"
#include "fs/error_log.h"
#include "store/activity.h"

void call_init(struct call *call, fuse_req_t req, fuse_ino_t id)
{
	struct mount *mount = fuse_req_userdata(req);
	LOCKED(&mount->lock);

	call->mount = mount;
	call->req = req;
	call->caller = *fuse_req_ctx(req);
	call->node = node_of(mount, id);
	call->id = id;
	call->clears_set_id = false;
	call->subtree = subtree_retain(node_subtree(call->node));
	call->cancel = call_cancel(call);
	if (!cancel_of_thread())
		cancel_set_for_thread(&call->cancel);
	call_restart(call);
}

void call_restart(struct call *call)
{
	call->stamp = call->subtree->stamp;
	call->moves = call->mount->moves;
	call->err.code = 0;
	call->err.message[0] = '\0';
}

void call_finish(struct call *call)
{
	if (cancel_of_thread() == &call->cancel)
		cancel_set_for_thread(NULL);
	subtree_release(call->subtree);
}

/*
 * The kernel sends an interrupt for any signal. Only one that stops the caller counts, or a shell's
 * write would fail whenever a child exits.
 */
static bool caller_gave_up(void *context)
{
	struct call *call = context;

	/* A daemon that is told to stop finishes its own work, but does not wait for a server. */
	return fuse_session_exited(call->mount->session) ||
	       (call->mount->is_stopping && store_can(call->mount->store, STORE_IS_REMOTE)) ||
	       (fuse_req_interrupted(call->req) && process_is_told_to_stop(call->caller.pid));
}

struct cancel call_cancel(struct call *call)
{
	return (struct cancel){caller_gave_up, call};
}

int call_check_writable(struct call *call)
{
	if (call->subtree->id.snapshot)
		return error_set(&call->err, EROFS,
				 "a snapshot is read-only; copy it out to change it");
	if (store_can(call->subtree->store, STORE_IS_REMOTE))
		return store_check_writable(call->subtree->store, &call->err);
	if (store_is_read_only(call->subtree->store))
		return error_set(&call->err, EROFS, "the store is mounted with -o ro");
	return 0;
}

void call_fill_refusal(struct call *call, const char *change)
{
	const struct node_ops *ops = call->node->ops;

	if (call_check_writable(call) < 0)
		return;
	/*
	 * If the collection was removed, the lookup of an open with O_CREAT fails and it tries to
	 * create. Report the real cause.
	 */
	if (ops->generated && S_ISDIR(ops->type) &&
	    ops->stat(call, &(struct node_info){.ops = ops}) == -ENOENT) {
		error_fill(&call->err, ENOENT, "the collection was removed");
		return;
	}
	if (ops->generated)
		error_fill(&call->err, EACCES, "cannot %s: vecfs generates this", change);
	else
		error_fill(&call->err, EPERM,
			   "cannot %s here; a record is TENANT/DATABASE/COLLECTION/records/ID",
			   change);
}

struct error call_lasting_failure(const struct call *call)
{
	struct error failure = call->err;

	/* A caller that handles the signal tries again for as long as it is told EINTR. */
	if (failure.code == EINTR)
		failure.code = ECANCELED;
	return failure;
}

/* Logs COLLECTION/query rather than COLLECTION/.live/query, since users open it by the link. */
static void drop_live_prefix(struct buffer *path)
{
	char *slash = path->data ? strstr(path->data, "/" LIVE_PREFIX) : NULL;

	if (!slash)
		return;
	const char *rest = slash + strlen(LIVE_PREFIX);
	memmove(slash, rest, strlen(rest) + 1);
	buffer_truncate(path, path->size - strlen(LIVE_PREFIX));
}

/* The call's node, or the nearest above it whose path may be logged. */
static const struct node *first_shown(struct call *call)
{
	LOCKED(&call->mount->lock);
	const struct node *node = call->node;

	while (node->ops->hides_names && node->parent)
		node = node->parent;
	return node;
}

void call_log(struct call *call, const char *name)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	const struct node *shown = first_shown(call);

	node_path(call->mount, shown, &path);
	if (shown != call->node)
		name = "...";
	if (name)
		buffer_printf(&path, "%s%s", path.size ? "/" : "", name);
	if (call->subtree->collection)
		drop_live_prefix(&path);
	activity_count_error(call->subtree->store, call->subtree->collection);
	error_log_add(call->mount->error_log, call->subtree->id, buffer_span(&path), &call->err);
}

void call_reply(struct call *call, const char *name, int rc)
{
	if (rc < 0 && rc != -ENOENT && rc != -ESTALE && rc != -EEXIST)
		call_log(call, name);
	fuse_reply_err(call->req, rc < 0 ? -rc : 0);
}
