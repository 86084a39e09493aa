/* wal/ and its entries. They are purged and erased without notice, so none is cached. */
#include "fs/inode/handle.h"
#include "fs/inode/readdir_reply.h"
#include "fs/live/live.h"
#include "store/special.h"

static int find_entry(struct call *call, const char *name, struct node_info *entry)
{
	struct attrs logged;
	int rc = log_read(call->subtree->collection, name, NULL, &logged, &call->err);

	if (rc == 0)
		rc = live_attrs(call, LIVE_READ, &entry->attrs);
	if (rc < 0)
		return rc;
	entry->ops = &wal_entry_ops;
	entry->attrs.ino = logged.ino;
	entry->attrs.size = logged.size;
	entry->attrs.mtime = entry->attrs.ctime = logged.mtime;
	return 0;
}

static int list_entries(struct call *call, struct readdir_reply *reply)
{
	return log_list(call->subtree->collection, reply->after, readdir_reply_visit, reply,
			&call->err);
}

const struct node_ops wal_ops = {
	.type = S_IFDIR,
	.ino_range = INO_RANGE_LIVE,
	.cache = CACHE_NAME,
	.generated = true,
	.stat = live_stat,
	.lookup = find_entry,
	.list = list_entries,
};

static int stat_entry(struct call *call, struct node_info *entry)
{
	int rc = find_entry(call, call->node->name, entry);

	/* One that was purged while open can still be read, and cat begins with an fstat. */
	if (rc == -ENOENT)
		rc = live_attrs(call, LIVE_READ, &entry->attrs);
	entry->attrs.ino = call->node->ino;
	return rc;
}

static int render_entry(struct call *call, struct buffer *out)
{
	struct attrs attrs;

	return log_read(call->subtree->collection, call->node->name, out, &attrs, &call->err);
}

const struct node_ops wal_entry_ops = {
	.type = S_IFREG,
	.ino_range = INO_RANGE_LOG,
	.generated = true,
	.kind = KIND_LOG_ENTRY,
	.stat = stat_entry,
	.handle = &generated_handle,
	.render = render_entry,
};
