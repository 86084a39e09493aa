/*
 * What the kernel is told about a node, and for how long it may believe it.
 *
 * Lifetimes are long or 0. What has a long one is invalidated before the call that changed it
 * returns. A removed record needs only its attributes invalidated for that: fetching them fails
 * with ESTALE, and the kernel looks the name up again. For contents, see inode_versions.h and
 * bulk_read.h.
 */
#pragma once

#include "fs/inode/call.h"

/* Fills in the type and the inode number alone, for the call's node or a child of it. */
void kernel_cache_identify(const struct call *call, const struct node_info *entry, struct stat *st);
/* Fills in a reply about `node`, which is the call's node or a child of it. */
void kernel_cache_describe(struct call *call, struct node *node, const struct node_info *entry,
			   struct fuse_entry_param *param);
/* The same for the reply that creates a file, which must name the inode of its new handle. */
void kernel_cache_describe_inode(struct call *call, struct node *node, fuse_ino_t id,
				 const struct node_info *entry, struct fuse_entry_param *param);

/* The attributes of a node changed in a way that the kernel cannot know. */
void kernel_cache_invalidate(struct mount *mount, struct node *node);
/* The same, and its content changed too: its name must not lead to a reader's old version. */
void kernel_cache_invalidate_content(struct mount *mount, struct node *node);
/* Something changed in the call's collection that may have moved the time of records/. */
void kernel_cache_invalidate_records(struct call *call);
/* The owner or mode of the call's collection or of its records/ changed, and so those in .live/. */
void kernel_cache_invalidate_live(struct call *call);

/*
 * The call has changed records. This does nothing if the store tells of every change. Otherwise it
 * invalidates all that the call can have reached: from documents/ or .live/, every record of the
 * collection, or from the root's .live/, of every collection.
 */
void kernel_cache_invalidate_untold(struct call *call);

/*
 * These enclose a call of the store that changes `file`, which may be NULL. The store tells of that
 * change like any other, on any thread, and does not say whose it is. In between, a change that
 * could be this one invalidates the file's attributes but not its name, which the caller is about
 * to update itself.
 */
void kernel_cache_begin_own_change(struct mount *mount, struct open_file *file,
				   enum own_change change);
void kernel_cache_end_own_change(struct mount *mount, struct open_file *file, bool succeeded);
/* For the store's watcher. It may wait for the kernel. */
void kernel_cache_note_change(struct mount *mount, const struct change *change);
