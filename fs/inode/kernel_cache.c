#include "fs/inode/kernel_cache.h"

#include "fs/inode/former_sizes.h"
#include "fs/inode/inode_versions.h"
#include "fs/inode/name_invalidator.h"
#include "fs/inode/pollers.h"
#include "store/format/name.h"

#include <math.h>
#include <xxhash.h>

#define LIFETIME_SECONDS 86400.0
#define DEFAULT_BLOCK_SIZE 4096

/* Live data keeps the store's inode numbers. Everything else is hashed to a range above them. */
static uint64_t inode_number(struct subtree_id subtree, enum ino_range ino_range, uint64_t ino)
{
	const uint64_t high = (uint64_t)1 << 62;
	const uint64_t range[] = {
		ino_range,
		ino_range == INO_RANGE_SNAPSHOTS ? 0 : subtree.snapshot,
		ino_range >= INO_RANGE_LIVE ? subtree.collection : 0,
	};

	if (ino_range == INO_RANGE_DATA && !subtree.snapshot)
		return ino;
	return high | ((XXH3_64bits(range, sizeof(range)) + ino) & (high - 1));
}

void kernel_cache_identify(const struct call *call, const struct node_info *entry, struct stat *st)
{
	st->st_ino = inode_number(call->subtree->id, entry->ops->ino_range, entry->attrs.ino);
	st->st_mode = entry->ops->type;
}

static void fill_stat(const struct call *call, const struct node_info *entry, struct stat *st)
{
	const struct attrs *attrs = &entry->attrs;

	kernel_cache_identify(call, entry, st);
	st->st_mode |= attrs->mode;
	st->st_uid = attrs->uid;
	st->st_gid = attrs->gid;
	st->st_size = (off_t)attrs->size;
	/* With fewer blocks than bytes, cp and tar would go looking for holes. */
	st->st_blocks = (blkcnt_t)((attrs->size + 511) / 512);
	st->st_blksize = entry->ops->block_size ? entry->ops->block_size : DEFAULT_BLOCK_SIZE;
	st->st_atim = st->st_mtim = attrs->mtime;
	st->st_ctim = attrs->ctime;
}

/* A replaced node that nobody has open reports the file that now has its name, and so one link. */
static bool has_link(const struct node *node)
{
	return node->state != NODE_REMOVED && !(node->state == NODE_REPLACED && node->file);
}

/* Marks the node's attributes as not cached. Returns the id to notify, or 0 if they were not. */
static fuse_ino_t uncache(struct mount *mount, struct node *node)
{
	assert(lock_is_held(&mount->lock));
	if (!node || !node->cached)
		return 0;
	node->cached = false;
	return node_id(mount, node);
}

static int notify(struct mount *mount, fuse_ino_t id)
{
	return id ? fuse_lowlevel_notify_inval_inode(mount->session, id, -1, 0) : 0;
}

static void invalidate_name(struct mount *mount, const struct node *node)
{
	assert(lock_is_held(&mount->lock));
	name_invalidator_queue(mount->invalidator, node_id(mount, node->parent), node->name);
}

static void describe(struct call *call, struct node *node, fuse_ino_t id, struct node_info entry,
		     struct fuse_entry_param *param)
{
	struct mount *mount = call->mount;
	unsigned cache = entry.ops->cache & ~entry.uncached;

	assert(lock_is_held(&mount->lock));
	if (inode_apply_version(node, id, call->caller.pid, &entry.attrs))
		cache = 0;
	else
		former_sizes_note_version(mount, node, &entry.attrs);
	*param = (struct fuse_entry_param){.ino = id};
	fill_stat(call, &entry, &param->attr);
	/*
	 * Each lookup in a snapshot checks its caller against the live tree, so none may be
	 * skipped.
	 */
	if (call->subtree->id.snapshot && mount->options->allow_other &&
	    call->node->ops != &records_ops)
		cache &= ~CACHE_NAME;
	/* A change since the call began may have found nothing yet to invalidate. */
	if (call->subtree->stamp != call->stamp || node->state != NODE_NAMED ||
	    (entry.ops->type == S_IFREG && node_has_staged_changes(node)) ||
	    !inode_is_cacheable(mount, node, id))
		cache = 0;
	if (id == node_id(mount, node))
		node->size = (uint32_t)param->attr.st_size;
	if (entry.ops->is_user_file)
		inode_note_size(mount, id, entry.attrs.size);
	param->generation = node->generation;
	param->attr.st_nlink = has_link(node);
	double lifetime = fmin(mount->cache_seconds, LIFETIME_SECONDS);
	param->entry_timeout = cache & CACHE_NAME ? lifetime : 0;
	param->attr_timeout = cache & CACHE_ATTRS ? lifetime : 0;
	node->cached |= (cache & CACHE_ATTRS) != 0;
	node->gid = entry.attrs.gid;
	node->setgid = entry.attrs.mode & S_ISGID;
}

void kernel_cache_describe_inode(struct call *call, struct node *node, fuse_ino_t id,
				 const struct node_info *entry, struct fuse_entry_param *param)
{
	LOCKED(&call->mount->lock);

	describe(call, node, id, *entry, param);
}

void kernel_cache_describe(struct call *call, struct node *node, const struct node_info *entry,
			   struct fuse_entry_param *param)
{
	struct mount *mount = call->mount;
	fuse_ino_t abandoned = 0;

	if (node == call->node) {
		kernel_cache_describe_inode(call, node, call->id, entry, param);
		return;
	}
	lock_acquire(&mount->lock);
	fuse_ino_t before = node_id(mount, node);
	/* Only a node's latest inode is invalidated later, so invalidate the previous one now. */
	if (inode_renew(mount, node, &entry->attrs) && node->cached) {
		abandoned = before;
		node->cached = false;
		invalidate_name(mount, node);
	}
	describe(call, node, node_id(mount, node), *entry, param);
	lock_release(&mount->lock);
	notify(mount, abandoned);
}

void kernel_cache_invalidate(struct mount *mount, struct node *node)
{
	lock_acquire(&mount->lock);
	subtree_note_change(mount, node_subtree(node));
	fuse_ino_t id = uncache(mount, node);
	lock_release(&mount->lock);
	notify(mount, id);
}

void kernel_cache_invalidate_content(struct mount *mount, struct node *node)
{
	kernel_cache_invalidate(mount, node);
	LOCKED(&mount->lock);
	if (node->state == NODE_NAMED && inode_has_readers(node))
		invalidate_name(mount, node);
}

static struct node *collection_child(const struct subtree *subtree, const char *name)
{
	return subtree && subtree->node ? node_child(subtree->node, name) : NULL;
}

void kernel_cache_invalidate_records(struct call *call)
{
	lock_acquire(&call->mount->lock);
	subtree_note_change(call->mount, call->subtree);
	fuse_ino_t id = uncache(call->mount, collection_child(call->subtree, "records"));
	lock_release(&call->mount->lock);
	notify(call->mount, id);
	kernel_cache_invalidate_untold(call);
}

void kernel_cache_invalidate_live(struct call *call)
{
	struct mount *mount = call->mount;
	size_t count = 0;

	lock_acquire(&mount->lock);
	subtree_note_change(mount, call->subtree);
	struct node *live = collection_child(call->subtree, ".live");
	struct node *children = live ? live->children : NULL;
	fuse_ino_t ids[1 + HASH_COUNT(children)]; /* no more than the table in live.c has rows */
	ids[count++] = uncache(mount, live);
	for (struct node *node = children; node; node = node->hh.next)
		ids[count++] = uncache(mount, node);
	lock_release(&mount->lock);
	while (count)
		notify(mount, ids[--count]);
}

/* Adds the node's id to `ids` if its attributes are cached. Returns whether it queued its name. */
static bool uncache_untold(struct mount *mount, struct node *node, struct buffer *ids)
{
	fuse_ino_t id = uncache(mount, node);

	if (id)
		buffer_add(ids, &id, sizeof(id));
	/*
	 * An open file answers stat even once it is removed, so its name must be looked up again.
	 */
	bool name_is_stale = node && (node->file ? !node_is_provisional(node) : id && ids->failed);
	if (name_is_stale)
		invalidate_name(mount, node);
	return name_is_stale;
}

static bool uncache_collection(struct mount *mount, struct subtree *subtree, struct buffer *ids)
{
	struct node *records = collection_child(subtree, "records");
	bool queued = uncache_untold(mount, collection_child(subtree, "config.json"), ids);

	subtree_note_change(mount, subtree);
	queued |= uncache_untold(mount, records, ids);
	for (struct node *node = records ? records->children : NULL; node; node = node->hh.next)
		queued |= uncache_untold(mount, node, ids);
	return queued;
}

void kernel_cache_invalidate_untold(struct call *call)
{
	CLEANUP(buffer_finish) struct buffer ids = {0};
	struct mount *mount = call->mount;
	bool queued = false;

	if (mount->hears_every_change)
		return;
	lock_acquire(&mount->lock);
	if (call->node->ops->ino_range == INO_RANGE_DATA) {
		/*
		 * The caller has seen to the file itself. A first record also sets the dimension.
		 */
		uncache_untold(mount, collection_child(call->subtree, "config.json"), &ids);
	} else if (call->subtree->collection) {
		queued = uncache_collection(mount, call->subtree, &ids);
	} else {
		for (struct subtree *each = mount->collections; each; each = each->hh.next)
			queued |= uncache_collection(mount, each, &ids);
	}
	lock_release(&mount->lock);
	for (size_t i = 0; i < ids.size / sizeof(fuse_ino_t); i++)
		notify(mount, ((const fuse_ino_t *)ids.data)[i]);
	if (queued)
		name_invalidator_wait(mount->invalidator);
	pollers_wake(mount, call->subtree->id.collection);
}

void kernel_cache_begin_own_change(struct mount *mount, struct open_file *file,
				   enum own_change change)
{
	if (!file)
		return;
	LOCKED(&mount->lock);
	file->own_change = change;
	file->heard_change = file->heard_removal = false;
}

void kernel_cache_end_own_change(struct mount *mount, struct open_file *file, bool succeeded)
{
	if (!file)
		return;
	LOCKED(&mount->lock);
	file->own_change = OWN_CHANGE_NONE;
	/*
	 * A call that failed changed nothing, so what was heard meanwhile was someone else's doing.
	 */
	if (succeeded || !file->heard_change || file->node->state != NODE_NAMED)
		return;
	invalidate_name(mount, file->node);
	if (file->heard_removal)
		node_detach(mount, file->node, NODE_REMOVED);
}

/* Whether the change may be the one that a call is making, which then sees to the name itself. */
static bool leave_name_to_call(struct open_file *file, bool is_removal)
{
	if (!file || file->own_change == OWN_CHANGE_NONE)
		return false;
	if (file->own_change == OWN_CHANGE_UPDATE && (is_removal || file->heard_change))
		return false;
	file->heard_change = true;
	file->heard_removal |= is_removal;
	return true;
}

/* What one change makes stale. An id is 0 where there is nothing to do. */
struct stale {
	fuse_ino_t records, records_attrs, file_attrs;
	bool name;
	bool name_leads_to_open_file; /* which stat would still show, until the name is forgotten */
};

static struct stale find_stale(struct mount *mount, const struct change *change, const char *name)
{
	LOCKED(&mount->lock);
	struct stale stale = {0};
	struct subtree *subtree;
	struct node *node;

	HASH_FIND(hh, mount->collections, &change->collection, sizeof(uint64_t), subtree);
	if (!subtree)
		return stale;
	subtree_note_change(mount, subtree);
	if (change->kind == CHANGE_SETTINGS) {
		node = collection_child(subtree, "config.json");
	} else {
		struct node *records = collection_child(subtree, "records");

		stale.records = records ? node_id(mount, records) : 0;
		stale.records_attrs = uncache(mount, records);
		node = records ? node_child(records, name) : NULL;
	}
	node_note_change(node);
	if (!node || node_is_provisional(node))
		return stale;
	stale.file_attrs = uncache(mount, node);

	bool is_removal = change->kind == CHANGE_REMOVED && node->ino == change->ino;
	if (leave_name_to_call(node->file, is_removal))
		return stale;
	if (is_removal) {
		stale.name = true;
		stale.name_leads_to_open_file = node->file;
		node_detach(mount, node, NODE_REMOVED);
	} else if (inode_has_readers(node)) {
		invalidate_name(mount, node);
		stale.name_leads_to_open_file = true;
	}
	return stale;
}

void kernel_cache_note_change(struct mount *mount, const struct change *change)
{
	char name[NAME_SIZE];

	name_from_id(change->id, name);

	struct stale stale = find_stale(mount, change, name);
	notify(mount, stale.records_attrs);
	/* ENOENT: the reply that introduces the node is still on its way, and is out of date. */
	if (notify(mount, stale.file_attrs) == -ENOENT && stale.records)
		stale.name = true;
	if (stale.name)
		name_invalidator_queue(mount->invalidator, stale.records, name);
	if (stale.name_leads_to_open_file)
		name_invalidator_wait(mount->invalidator);
}

/* The node of the root, a tenant or a database, if the kernel knows it. */
static struct node *find_level(struct node *node, uint64_t ino)
{
	struct node *found = node->ino == ino ? node : NULL;

	if (node->ops == &database_ops)
		return found;
	for (struct node *child = node->children; child && !found; child = child->hh.next)
		if (child->ops == &tenant_ops || child->ops == &database_ops)
			found = find_level(child, ino);
	return found;
}

void kernel_cache_note_directory_change(struct mount *mount, const struct change *change)
{
	CLEANUP(buffer_finish) struct buffer inside = {0};
	struct directory_place from = change->from, to = change->to;

	lock_acquire(&mount->lock);
	subtree_note_change(mount, mount->root->subtree);
	mount->moves++;

	struct node *old_parent = from.name ? find_level(mount->root, from.parent) : NULL;
	struct node *new_parent = to.name ? find_level(mount->root, to.parent) : NULL;
	struct node *node = old_parent ? node_child(old_parent, from.name) : NULL;
	if (node && node->ino != change->ino)
		node = NULL;

	fuse_ino_t ids[] = {uncache(mount, old_parent), uncache(mount, new_parent),
			    uncache(mount, node)};
	/* A new name needs nothing, since the kernel never caches that one is missing. */
	if (old_parent)
		name_invalidator_queue(mount->invalidator, node_id(mount, old_parent), from.name);

	/* The node of a renamed directory moves, so that a process which is in it can go on. */
	bool moves = node && new_parent;
	if (moves) {
		/* A lookup since the commit may have made a second node, which this one replaces.
		 */
		if (node_child(new_parent, to.name))
			invalidate_name(mount, node_child(new_parent, to.name));
		node->refs++;
		new_parent->refs++;
	} else if (node) {
		if (node->subtree)
			uncache_collection(mount, node->subtree, &inside);
		node_detach(mount, node, NODE_REMOVED);
	}
	lock_release(&mount->lock);
	if (moves) {
		node_move(mount, node, new_parent, to.name);
		node_release(mount, node, 1);
		node_release(mount, new_parent, 1);
	}
	for (size_t i = 0; i < COUNT_OF(ids); i++)
		notify(mount, ids[i]);
	for (size_t i = 0; i < inside.size / sizeof(fuse_ino_t); i++)
		notify(mount, ((const fuse_ino_t *)inside.data)[i]);
	if (old_parent)
		name_invalidator_wait(mount->invalidator);
}
