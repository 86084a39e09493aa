/*
 * The tree of the names that the kernel knows. A node is found by its parent and name, and its
 * address is its FUSE node id, so a rename moves it and may change its kind while files stay open.
 * The top bits of the id are a tag, by which one file can be several inodes; see inode_versions.h.
 * A node lives while the kernel, a child or a handle refers to it. The mount's lock guards its
 * fields.
 */
#pragma once

#include "fs/inode/node_ops.h"
#include "fs/inode/open_file.h"
#include "fs/inode/subtree.h"

enum node_state {
	NODE_NAMED,
	NODE_REPLACED, /* another file has its name, and calls on this node go to that */
	NODE_REMOVED,
};

struct node {
	const struct node_ops *_Atomic ops;
	struct node *parent, *children;
	char *name;
	struct subtree *subtree; /* set on the root, a snapshot or a collection */
	struct open_file *file;	 /* while it is open or being changed */
	_Atomic uint64_t ino;	 /* within its ino_range */
	uint64_t name_hash;	 /* of its parent and name together */
	uint64_t refs;
	uint32_t generation;
	uint32_t size;		 /* as last reported, or 0 if the kernel may have another */
	uint32_t gid;		 /* as last reported; new files inherit it if `setgid` */
	uint32_t last_seen_size; /* see former_sizes.h */
	_Atomic uint16_t tag;	 /* of the inode that the latest lookup gave */
	bool tag_is_private;	 /* no other lookup may give that inode */
	bool setgid;
	bool cached; /* the kernel may have its attributes */
	uint8_t state;
	UT_hash_handle hh; /* among its siblings; for an orphan, only prev and next */
};

int nodes_init(struct mount *mount, struct error *err);
/* Frees every node, whatever the kernel knew. Destroy the handles first. */
void nodes_finish(struct mount *mount);

struct node *node_of(struct mount *mount, fuse_ino_t id);
fuse_ino_t node_id(const struct mount *mount, const struct node *node);

/*
 * Gives a reference to the node for `entry`, under the call's directory. It is the one already
 * there if that is the same file and `fresh` is false. EAGAIN if a rename or a removal has
 * overtaken the call, so that `entry` may be out of date.
 */
int node_attach(struct call *call, const char *name, const struct node_info *entry, bool fresh,
		struct node **out);
/* A reference to a child, or NULL. */
struct node *node_find(struct mount *mount, struct node *parent, const char *name);
/* Drops references. Accepts NULL. */
void node_release(struct mount *mount, struct node *node, uint64_t count);

/* Marks the child of that name as removed, if there is one. */
void node_remove(struct mount *mount, struct node *parent, const char *name);
/* Renames a node. Any node that had the new name is marked as replaced. It cannot fail. */
void node_move(struct mount *mount, struct node *node, struct node *parent, const char *name);

/* Whether another child would push an older one out. */
bool node_is_full(struct mount *mount, const struct node *directory);
bool node_is_named(struct mount *mount, const struct node *node);
/* Appends the path from the root of the mount. */
void node_path(struct mount *mount, const struct node *node, struct buffer *out);

/* Hold the mount's lock for the rest. */

struct node *node_child(const struct node *parent, const char *name);
/* Takes the name from a node, which becomes an orphan. Accepts NULL. */
void node_detach(struct mount *mount, struct node *node, enum node_state state);
struct subtree *node_subtree(const struct node *node);
/* Appends the path from `top`, which is the node or an ancestor. */
void node_path_from(const struct node *top, const struct node *node, struct buffer *out);

/*
 * Marks the attributes in the node's open file as stale. Call subtree_note_change first. Accepts
 * NULL.
 */
void node_note_change(const struct node *node);

static inline bool node_is_provisional(const struct node *node)
{
	return node->file && node->file->provisional && !node->file->withdrawn;
}

/* Whether different callers would be told different attributes. */
static inline bool node_has_staged_changes(const struct node *node)
{
	const struct open_file *file = node->file;

	return file && file->staged.copy && (!file->provisional || file->staged.size);
}
