/* The root, tenants and databases: directories that hold only directories of the next level. */
#include "fs/nodes/level.h"

#include "fs/error_log.h"
#include "fs/file/permissions.h"
#include "fs/inode/pollers.h"
#include "fs/inode/readdir_reply.h"
#include "fs/live/live.h"
#include "fs/live/pending_queries.h"
#include "fs/nodes/hidden_entries.h"

#include <unistd.h>

/* The directory's inode number in its store. A snapshot's node is the root of that snapshot. */
static uint64_t ino_of(const struct node *node)
{
	return node->ops == &snapshot_ops ? STORE_ROOT : node->ino;
}

static const struct node_ops *child_ops(const struct node *node)
{
	if (node->ops == &database_ops)
		return &collection_ops;
	return node->ops == &tenant_ops ? &database_ops : &tenant_ops;
}

int level_stat(struct call *call, struct node_info *entry)
{
	int rc =
		directory_stat(call->subtree->store, ino_of(call->node), &entry->attrs, &call->err);

	/* Someone may still be in a directory that was removed. */
	if (rc == -ENOENT && !node_is_named(call->mount, call->node))
		rc = mounter_attrs(call, S_IRWXU, &entry->attrs);
	entry->attrs.ino = call->node->ino;
	return rc;
}

int level_set_attrs(struct call *call, unsigned which, const struct attrs *attrs)
{
	struct attrs result = *attrs;

	return directory_set_attrs(call->subtree->store, call->node->ino, which, &result,
				   &call->err);
}

int level_lookup(struct call *call, const char *name, struct node_info *entry)
{
	uint64_t ino = ino_of(call->node);
	int rc = caller_check_live_directory(call, ino, X_OK);

	entry->ops = child_ops(call->node);
	return rc < 0 ? rc
		      : directory_lookup(call->subtree->store, ino, name, &entry->attrs,
					 &call->err);
}

int level_list(struct call *call, struct readdir_reply *reply)
{
	uint64_t ino = ino_of(call->node);
	int rc = caller_check_live_directory(call, ino, R_OK);

	if (rc == 0 && !*reply->listing)
		rc = listing_create(reply->listing, &call->err);
	if (rc < 0)
		return rc;
	return directory_list(call->subtree->store, *reply->listing, ino, reply->after,
			      readdir_reply_visit, reply, &call->err);
}

static int level_mkdir(struct call *call, const char *name, struct node_info *entry)
{
	struct live_links links = live_list_links(call->mount->options->shortcuts);
	int rc = directory_make_with(call->subtree->store,
				     (struct directory_place){call->node->ino, name},
				     call->caller.umask, links.names, (struct span){0},
				     &entry->attrs, call->mount, &call->err);

	entry->ops = child_ops(call->node);
	if (rc == 0 && entry->ops == &collection_ops)
		hidden_note_new(call, entry->attrs.ino);
	return rc;
}

void level_forget_subtree(struct mount *mount, struct subtree_id id)
{
	error_log_drop(mount->error_log, id);
	pending_queries_drop(mount->pending_queries, id);
	hidden_drop(mount->hidden, id.collection);
	pollers_wake(mount, id.collection);
}

void level_note_removed(struct call *call, const char *name)
{
	struct mount *mount = call->mount;
	struct node *node = node_find(mount, call->node, name);

	node_remove(mount, call->node, name);
	if (node && node->subtree)
		level_forget_subtree(mount, node->subtree->id);
	node_release(mount, node, 1);
}

static int check_not_reserved(struct call *call, const char *name)
{
	if (call->node->ops == &root_ops &&
	    (strcmp(name, ".live") == 0 || strcmp(name, ".snapshots") == 0))
		return error_set(&call->err, EPERM, "%s is part of every mount", name);
	return 0;
}

static int level_rmdir(struct call *call, const char *name)
{
	int rc = check_not_reserved(call, name);

	if (rc == 0)
		rc = directory_remove(call->subtree->store, call->node->ino, name, call->mount,
				      &call->err);
	if (rc == 0)
		level_note_removed(call, name);
	return rc;
}

static int level_rename(struct call *call, const char *name, struct call *target,
			const char *new_name, bool replace)
{
	int rc = check_not_reserved(call, name);

	if (rc == 0 && target->node->ops == &root_ops && call->node->ops == &root_ops)
		rc = check_not_reserved(call, new_name);
	if (rc == 0)
		rc = directory_rename(call->subtree->store, call->node->ino, name,
				      target->node->ino, new_name, replace, call->mount,
				      &call->err);
	if (rc < 0)
		return rc;
	level_note_removed(target, new_name);

	struct node *node = node_find(call->mount, call->node, name);
	if (node)
		node_move(call->mount, node, target->node, new_name);
	node_release(call->mount, node, 1);
	return 0;
}

static int root_lookup(struct call *call, const char *name, struct node_info *entry)
{
	if (strcmp(name, ".live") == 0)
		entry->ops = &live_ops;
	else if (strcmp(name, ".snapshots") == 0)
		entry->ops = &snapshots_ops;
	else
		return level_lookup(call, name, entry);
	return entry->ops->stat(call, entry);
}

#define LEVEL                                                                                      \
	.type = S_IFDIR, .cache = CACHE_ALL, .stat = level_stat, .set_attrs = level_set_attrs,     \
	.list = level_list, .mkdir = level_mkdir, .rmdir = level_rmdir, .rename = level_rename

const struct node_ops root_ops = {LEVEL, .kind = KIND_ROOT, .lookup = root_lookup};
const struct node_ops tenant_ops = {LEVEL, .kind = KIND_TENANT, .lookup = level_lookup};
const struct node_ops database_ops = {LEVEL, .kind = KIND_DATABASE, .lookup = level_lookup};
