/* A collection's directory: scratch files, and its own entries (see hidden_entries.h). */
#include "fs/file/node_address.h"
#include "fs/file/permissions.h"
#include "fs/inode/kernel_cache.h"
#include "fs/inode/readdir_reply.h"
#include "fs/live/live.h"
#include "fs/nodes/folder.h"
#include "fs/nodes/hidden_entries.h"
#include "fs/nodes/level.h"
#include "fs/nodes/user_file_ops.h"

#include <unistd.h>

static int create_subtree(struct call *call, const char *name, uint64_t ino, struct subtree **out)
{
	return subtree_create_collection(call->mount, call->subtree, ino, out, &call->err);
}

static int set_collection_attrs(struct call *call, unsigned which, const struct attrs *attrs)
{
	int rc = level_set_attrs(call, which, attrs);

	kernel_cache_invalidate_live(call);
	return rc;
}

static int find_entry(struct call *call, const char *name, struct node_info *entry)
{
	bool is_live = strcmp(name, ".live") == 0;
	own_entry_set own = own_entry_set_of(name);
	int rc = caller_check_live_directory(call, call->node->ino, X_OK);

	if (rc == 0 && (is_live || own == own_entry_set_of("records")))
		rc = caller_check_live_records(call);
	if (rc < 0)
		return rc;
	if (is_live) {
		entry->ops = &live_ops;
		return live_ops.stat(call, entry);
	}
	struct hiding hiding = own ? hidden_in_lookup(call, name) : (struct hiding){0};
	if (hiding.from_caller & own)
		return -ENOENT;
	rc = user_file_lookup(call, name, entry);
	if (hiding.from_anyone & own)
		entry->uncached |= CACHE_NAME;
	return rc;
}

struct lister {
	struct readdir_reply *reply;
	struct hiding hiding;
};

static bool visit_entry(void *context, const struct item *item)
{
	struct lister *lister = context;
	own_entry_set own = own_entry_set_of(item->name);
	struct node_info entry = {ops_of_kind(AREA_HOME, item->kind), item->attrs,
				  lister->hiding.from_anyone & own ? CACHE_NAME : 0};

	return (lister->hiding.from_caller & own) ||
	       readdir_reply_add(lister->reply, item->name, item->cursor, &entry);
}

static int list_entries(struct call *call, struct readdir_reply *reply)
{
	struct lister lister = {reply, hidden_in_listing(call)};
	int rc = caller_check_live_directory(call, call->node->ino, R_OK);

	return rc < 0 ? rc
		      : node_address_list(call, reply->listing, reply->after, visit_entry, &lister);
}

/* The node is removed too. The kernel marks its inode as dead, so the entry needs a new one. */
static int hide(struct call *call, const char *name)
{
	int rc = hidden_hide(call, name);

	if (rc == 0)
		node_remove(call->mount, call->node, name);
	return rc;
}

/* Makes an entry that was hidden from the caller: it is revealed, with the new mode and owner. */
static int remake(struct call *call, const char *name, struct node_info *entry)
{
	if (!hidden_from_caller(call, name))
		return error_set(&call->err, EEXIST, "every collection has %s", name);
	int rc = node_address_set_attrs(call, name, SET_MODE | SET_UID | SET_GID, &entry->attrs);
	if (rc < 0)
		return rc;
	hidden_reveal(call, name);
	kernel_cache_invalidate_live(call);
	entry->uncached = CACHE_ALL;
	return 0;
}

static int create_entry(struct call *call, const char *name, struct node_info *entry)
{
	if (strcmp(name, "config.json") == 0) {
		entry->ops = &settings_ops;
		return remake(call, name, entry);
	}
	/* The kernel asks to create a name that is taken only if it was hidden from the caller. */
	int rc = user_file_displace_link(call, name);
	return rc < 0 ? rc : user_file_create(call, name, entry);
}

static int make_directory(struct call *call, const char *name, struct node_info *entry)
{
	if (name[0] == '.')
		return user_folder_mkdir(call, name, entry);
	if (strcmp(name, "records") != 0)
		return error_set(&call->err, EPERM,
				 "a collection has no folders of its own; use documents/ for them");
	entry->ops = &records_ops;
	return remake(call, name, entry);
}

static int make_link(struct call *call, const char *name, const char *target,
		     struct node_info *entry)
{
	own_entry_set links = ~(own_entry_set_of("config.json") | own_entry_set_of("records"));

	if (!(own_entry_set_of(name) & links) ||
	    strncmp(target, LIVE_PREFIX, strlen(LIVE_PREFIX)) != 0 ||
	    strcmp(target + strlen(LIVE_PREFIX), name) != 0)
		return error_set(
			&call->err, EPERM,
			"the only links are a collection's own, such as query -> .live/query");
	entry->ops = &link_ops;
	if (own_entry_is_permanent(name))
		return remake(call, name, entry);

	struct place place = {call->subtree->collection, AREA_HOME, name};
	int rc = user_file_displace_link(call, name);
	return rc < 0 ? rc : link_make(&place, &entry->attrs, &call->err);
}

static int unlink_entry(struct call *call, const char *name)
{
	return own_entry_is_permanent(name) ? hide(call, name) : user_file_unlink(call, name);
}

static int remove_directory(struct call *call, const char *name)
{
	if (name[0] == '.' && strcmp(name, ".live") != 0)
		return user_folder_rmdir(call, name);
	if (strcmp(name, "records") != 0)
		return error_set(&call->err, EPERM, "%s is part of every collection", name);
	int rc = node_address_check_empty(call, name);
	return rc < 0 ? rc : hide(call, name);
}

const struct node_ops collection_ops = {
	.type = S_IFDIR,
	.cache = CACHE_ALL,
	.kind = KIND_COLLECTION,
	.area = AREA_HOME,
	.create_subtree = create_subtree,
	.stat = level_stat,
	.set_attrs = set_collection_attrs,
	.lookup = find_entry,
	.list = list_entries,
	.mkdir = make_directory,
	.symlink = make_link,
	.create = create_entry,
	.rmdir = remove_directory,
	.unlink = unlink_entry,
	.rename = user_file_rename,
};

static int stat_link(struct call *call, struct node_info *entry)
{
	return node_address_stat(call, NULL, entry);
}

static int set_link_attrs(struct call *call, unsigned which, const struct attrs *attrs)
{
	struct attrs result = *attrs;

	return node_address_set_attrs(call, NULL, which, &result);
}

/* A link cannot be renamed, so its name can be read without a lock. */
static int render_link(struct call *call, struct buffer *out)
{
	buffer_printf(out, LIVE_PREFIX "%s", call->node->name);
	return 0;
}

const struct node_ops link_ops = {
	.type = S_IFLNK,
	.cache = CACHE_ALL,
	.kind = KIND_LINK,
	.stat = stat_link,
	.set_attrs = set_link_attrs,
	.render = render_link,
};
