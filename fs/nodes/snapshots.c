/* .snapshots/, and each snapshot in it: another store behind the same kinds of node. */
#include "fs/file/permissions.h"
#include "fs/inode/readdir_reply.h"
#include "fs/nodes/level.h"

static int stat_snapshots(struct call *call, struct node_info *entry)
{
	return mounter_attrs(call, 0755, &entry->attrs);
}

static int set_creation_time(struct call *call, const struct store *snapshot, struct attrs *attrs)
{
	int rc = snapshot_creation_time(snapshot, &attrs->mtime, &call->err);

	attrs->ctime = attrs->mtime;
	return rc;
}

static int stat_snapshot(struct call *call, struct node_info *entry)
{
	int rc = level_stat(call, entry);

	/* Someone may still be in a snapshot that was removed. */
	if (rc < 0 || !node_is_named(call->mount, call->node))
		return rc;
	return set_creation_time(call, call->subtree->store, &entry->attrs);
}

static int find_snapshot(struct call *call, const char *name, struct node_info *entry)
{
	struct store *snapshot;
	int rc = snapshot_open(call->mount->store, name, &snapshot, &call->err);

	if (rc < 0)
		return rc;
	rc = directory_stat(snapshot, STORE_ROOT, &entry->attrs, &call->err);
	if (rc == 0)
		rc = set_creation_time(call, snapshot, &entry->attrs);
	entry->ops = &snapshot_ops;
	entry->attrs.ino = snapshot_number(snapshot);
	snapshot_release(snapshot);
	return rc;
}

static bool visit_snapshot(void *context, const struct item *item)
{
	struct node_info entry = {&snapshot_ops, {.ino = item->cursor}, CACHE_ALL};

	return readdir_reply_add(context, item->name, item->cursor, &entry);
}

static int list_snapshots(struct call *call, struct readdir_reply *reply)
{
	return snapshot_list(call->mount->store, reply->after, visit_snapshot, reply, &call->err);
}

static int make_snapshot(struct call *call, const char *name, struct node_info *entry)
{
	struct cancel cancel = call_cancel(call);
	int rc = snapshot_make(call->mount->store, name, &cancel, &call->err);

	return rc < 0 ? rc : find_snapshot(call, name, entry);
}

static int remove_snapshot(struct call *call, const char *name)
{
	int rc = snapshot_remove(call->mount->store, name, &call->err);

	if (rc == 0)
		level_note_removed(call, name);
	return rc;
}

static int create_subtree(struct call *call, const char *name, uint64_t number,
			  struct subtree **out)
{
	return subtree_create_snapshot(call->mount, name, out, &call->err);
}

const struct node_ops snapshots_ops = {
	.type = S_IFDIR,
	.ino_range = INO_RANGE_SNAPSHOTS,
	.cache = CACHE_ALL,
	.stat = stat_snapshots,
	.lookup = find_snapshot,
	.list = list_snapshots,
	.mkdir = make_snapshot,
	.rmdir = remove_snapshot,
};

const struct node_ops snapshot_ops = {
	.type = S_IFDIR,
	.ino_range = INO_RANGE_SNAPSHOTS,
	.cache = CACHE_ALL,
	.kind = KIND_SNAPSHOT,
	.create_subtree = create_subtree,
	.stat = stat_snapshot,
	.lookup = level_lookup,
	.list = level_list,
};
