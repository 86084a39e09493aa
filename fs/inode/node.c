#include "fs/inode/node.h"

#include "fs/inode/call.h"
#include "fs/inode/former_sizes.h"
#include "fs/inode/name_invalidator.h"

#include <stdlib.h>
#include <xxhash.h>

/* How many files one directory may have in the table. A node takes about 170 bytes. */
#define CACHED_FILES_MAX 200000
#define UNCACHED_FILES_MAX 1000
/* The tag goes above bit 48. Linux gives a process no such address unless it asks for one. */
#define TAG_SHIFT 48

struct node *node_of(struct mount *mount, fuse_ino_t id)
{
	return id == FUSE_ROOT_ID ? mount->root
				  : fuse_pointer(id & (((uint64_t)1 << TAG_SHIFT) - 1));
}

fuse_ino_t node_id(const struct mount *mount, const struct node *node)
{
	uint64_t address = (uintptr_t)node;

	assert(address >> TAG_SHIFT == 0);
	return node == mount->root ? FUSE_ROOT_ID : address | (uint64_t)node->tag << TAG_SHIFT;
}

struct node *node_child(const struct node *parent, const char *name)
{
	struct node *child;

	HASH_FIND_STR(parent->children, name, child);
	return child;
}

struct subtree *node_subtree(const struct node *node)
{
	while (!node->subtree)
		node = node->parent;
	return node->subtree;
}

void node_note_change(const struct node *node)
{
	if (node && node->file)
		node->file->changed = node_subtree(node)->stamp;
}

static struct node *node_create(struct mount *mount, const char *name,
				const struct node_info *entry)
{
	struct node *node = calloc(1, sizeof(*node));

	if (!node)
		return NULL;
	node->name = strdup(name);
	if (!node->name) {
		free(node);
		return NULL;
	}
	node->ops = entry->ops;
	node->ino = entry->attrs.ino;
	node->refs = 1;
	node->generation = (uint32_t)++mount->serial;
	return node;
}

static void node_destroy(struct node *node)
{
	if (!node)
		return;
	subtree_release(node->subtree);
	free(node->name);
	free(node);
}

static bool is_live_collection(const struct subtree *subtree)
{
	return subtree->collection && !subtree->id.snapshot;
}

static void unregister_subtree(struct mount *mount, struct node *node)
{
	struct subtree *subtree = node->subtree;

	if (!subtree || !subtree->node)
		return;
	if (is_live_collection(subtree))
		HASH_DEL(mount->collections, subtree);
	subtree->node = NULL;
}

static bool register_subtree(struct mount *mount, struct node *node)
{
	struct subtree *subtree = node->subtree;

	assert(lock_is_held(&mount->lock));
	if (!subtree)
		return true;
	if (is_live_collection(subtree)) {
		HASH_ADD(hh, mount->collections, id.collection, sizeof(uint64_t), subtree);
		if (!subtree->hh.tbl)
			return false;
	}
	subtree->node = node;
	return true;
}

static bool add_child(struct node *node)
{
	size_t length = strlen(node->name);

	node->name_hash = XXH3_64bits_withSeed(node->name, length, (uintptr_t)node->parent);
	HASH_ADD_KEYPTR(hh, node->parent->children, node->name, length, node);
	return node->hh.tbl != NULL;
}

static void add_orphan(struct mount *mount, struct node *node, enum node_state state)
{
	assert(lock_is_held(&mount->lock));
	unregister_subtree(mount, node);
	node->state = state;
	node->hh.prev = NULL;
	node->hh.next = mount->orphans;
	if (mount->orphans)
		mount->orphans->hh.prev = node;
	mount->orphans = node;
}

/* Takes a node out of its parent, or out of the orphans. */
static void unlink_node(struct mount *mount, struct node *node)
{
	struct node *prev = node->hh.prev;
	struct node *next = node->hh.next;

	assert(lock_is_held(&mount->lock));
	if (node->state == NODE_NAMED) {
		HASH_DEL(node->parent->children, node);
		return;
	}
	if (prev)
		prev->hh.next = next;
	else
		mount->orphans = next;
	if (next)
		next->hh.prev = prev;
}

void node_detach(struct mount *mount, struct node *node, enum node_state state)
{
	assert(lock_is_held(&mount->lock));
	if (!node || node->state != NODE_NAMED)
		return;
	former_sizes_note_removal(mount, node);
	unlink_node(mount, node);
	add_orphan(mount, node, state);
	subtree_note_change(mount, node_subtree(node->parent));
	mount->moves++;
}

/* A reference to the child that stands for `entry`, or NULL. */
static struct node *reuse(struct call *call, const char *name, const struct node_info *entry)
{
	struct node *node = node_child(call->node, name);

	assert(lock_is_held(&call->mount->lock));
	if (!node || node->ops != entry->ops)
		return NULL;
	if (node->ino != entry->attrs.ino && !node_is_provisional(node))
		return NULL;
	node->refs++;
	return node;
}

/*
 * The kernel forgets nodes only when the whole machine is short of memory. So once a directory is
 * over its limit, each new child makes the kernel forget the oldest. That one also moves to the end
 * of the list, so that the next call picks another.
 */
static void evict_oldest_if_full(struct mount *mount, const struct node *added)
{
	const struct node_ops *ops = added->ops;
	struct node *oldest = added->parent->children;

	assert(lock_is_held(&mount->lock));
	if (HASH_COUNT(oldest) <= (ops->cache & CACHE_NAME ? CACHED_FILES_MAX : UNCACHED_FILES_MAX))
		return;
	unlink_node(mount, oldest);
	if (!add_child(oldest))
		add_orphan(mount, oldest, NODE_REMOVED);
	if (oldest->ops->type != S_IFDIR && !oldest->file)
		name_invalidator_queue(mount->invalidator, node_id(mount, oldest->parent),
				       oldest->name);
}

bool node_is_full(struct mount *mount, const struct node *directory)
{
	LOCKED(&mount->lock);

	return HASH_COUNT(directory->children) >= CACHED_FILES_MAX;
}

/* Adds `node` and sets *out to it, or to one for the same file that another thread just added. */
static int insert(struct call *call, struct node *node, const struct node_info *entry, bool fresh,
		  struct node **out)
{
	struct mount *mount = call->mount;
	LOCKED(&mount->lock);

	*out = fresh ? NULL : reuse(call, node->name, entry);
	if (*out)
		return 0;
	struct node *old = node_child(call->node, node->name);
	if (old && !fresh && mount->moves != call->moves)
		return error_set(&call->err, EAGAIN, "the name changed during the call");
	node_detach(mount, old, NODE_REPLACED);

	node->parent = call->node;
	if (!register_subtree(mount, node) || !add_child(node)) {
		unregister_subtree(mount, node);
		return error_nomem(&call->err);
	}
	node->parent->refs++;
	evict_oldest_if_full(mount, node);
	*out = node;
	return 0;
}

int node_attach(struct call *call, const char *name, const struct node_info *entry, bool fresh,
		struct node **out)
{
	if (!fresh) {
		LOCKED(&call->mount->lock);
		*out = reuse(call, name, entry);
		if (*out)
			return 0;
	}
	struct node *node = node_create(call->mount, name, entry);
	if (!node)
		return error_nomem(&call->err);

	int rc = 0;
	if (entry->ops->create_subtree)
		rc = entry->ops->create_subtree(call, name, entry->attrs.ino, &node->subtree);
	if (rc == 0)
		rc = insert(call, node, entry, fresh, out);
	if (rc < 0 || *out != node)
		node_destroy(node);
	return rc;
}

struct node *node_find(struct mount *mount, struct node *parent, const char *name)
{
	LOCKED(&mount->lock);
	struct node *node = node_child(parent, name);

	if (node)
		node->refs++;
	return node;
}

/* Returns whether the node is now out of the tree, and so is the caller's to destroy. */
static bool drop(struct mount *mount, struct node *node, uint64_t count)
{
	LOCKED(&mount->lock);

	assert(node->refs >= count);
	node->refs -= count;
	if (node->refs)
		return false;
	unlink_node(mount, node);
	unregister_subtree(mount, node);
	return true;
}

void node_release(struct mount *mount, struct node *node, uint64_t count)
{
	while (node && node != mount->root && drop(mount, node, count)) {
		struct node *parent = node->parent;

		node_destroy(node);
		node = parent;
		count = 1;
	}
}

void node_remove(struct mount *mount, struct node *parent, const char *name)
{
	LOCKED(&mount->lock);

	node_detach(mount, node_child(parent, name), NODE_REMOVED);
}

void node_move(struct mount *mount, struct node *node, struct node *parent, const char *name)
{
	char *copy = strdup(name);

	lock_acquire(&mount->lock);
	struct node *old_parent = node->parent;
	struct node *replaced = node_child(parent, name);
	if (replaced != node)
		node_detach(mount, replaced, NODE_REPLACED);
	unlink_node(mount, node);
	node->parent = parent;
	node->state = NODE_NAMED;
	parent->refs++;
	if (copy) {
		free(node->name);
		node->name = copy;
	}
	/*
	 * If memory is short, mark the node as removed. The kernel then looks the new name up
	 * again.
	 */
	if (!copy || !add_child(node))
		add_orphan(mount, node, NODE_REMOVED);
	subtree_note_change(mount, node_subtree(old_parent));
	subtree_note_change(mount, node_subtree(parent));
	node_note_change(node);
	mount->moves++;
	lock_release(&mount->lock);
	node_release(mount, old_parent, 1);
}

bool node_is_named(struct mount *mount, const struct node *node)
{
	LOCKED(&mount->lock);

	return node->state == NODE_NAMED;
}

void node_path_from(const struct node *top, const struct node *node, struct buffer *out)
{
	size_t size = 0;

	for (const struct node *step = node; step != top; step = step->parent)
		size += strlen(step->name) + (step != node);
	char *start = buffer_reserve(out, size);
	if (!start)
		return;
	char *end = start + size;
	for (const struct node *step = node; step != top; step = step->parent) {
		size_t length = strlen(step->name);

		if (step != node)
			*--end = '/';
		end -= length;
		memcpy(end, step->name, length);
	}
	buffer_advance(out, size);
}

void node_path(struct mount *mount, const struct node *node, struct buffer *out)
{
	LOCKED(&mount->lock);

	node_path_from(mount->root, node, out);
}

int nodes_init(struct mount *mount, struct error *err)
{
	struct node_info entry = {.ops = &root_ops, .attrs.ino = STORE_ROOT};

	mount->root = node_create(mount, "", &entry);
	if (!mount->root)
		return error_nomem(err);
	return subtree_create_root(mount, &mount->root->subtree, err);
}

static void orphan_children(struct mount *mount, struct node *parent)
{
	while (parent->children) {
		struct node *child = parent->children;

		unlink_node(mount, child);
		add_orphan(mount, child, NODE_REMOVED);
	}
}

void nodes_finish(struct mount *mount)
{
	lock_acquire(&mount->lock);
	if (mount->root)
		add_orphan(mount, mount->root, NODE_REMOVED);
	mount->root = NULL;
	while (mount->orphans) {
		struct node *node = mount->orphans;

		unlink_node(mount, node);
		orphan_children(mount, node);
		lock_release(&mount->lock);
		node_destroy(node);
		lock_acquire(&mount->lock);
	}
	lock_release(&mount->lock);
}
