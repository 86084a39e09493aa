/*
 * What the kernel may cache, and how that is kept fresh.
 *
 * The kernel caches names and attributes for a lifetime that each reply states. It never caches
 * that a name is missing, and read(2) bypasses its page cache. A lifetime is either 0, or a day or
 * store_cache_seconds, whichever is shorter. The kind of node says what may be cached at all
 * (`cache` in node_ops.h). Four rules keep what is cached true:
 *
 * 1. A change invalidates the attributes before its call returns. The store tells of changes to
 *    records and settings (kernel_cache_note_change). For anything else, and if the store tells
 *    nothing, the code that made the change invalidates. `node->cached` skips needless calls.
 *
 * 2. A name is invalidated a moment later, by another thread (name_invalidator.h). For a removed
 *    file that is soon enough: fetching its attributes fails with ESTALE, and the kernel then
 *    looks the name up again. But while a reader has an old version open, the name leads to that
 *    reader's inode (inode_versions.h), so an update waits until the name is invalidated.
 *
 * 3. A reply may be overtaken by a change, which then finds nothing to invalidate yet. So a reply
 *    gets a lifetime of 0 if anything in its subtree changed since its call began.
 *
 * 4. Nothing is cached while callers would get different answers: a file has staged changes or is
 *    open through several inodes, or an entry is hidden from one process.
 *
 * Rule 3 and the daemon's own caches compare stamps, which are values of one counter:
 *
 *   subtree->stamp   takes a new, greater value at each change in the subtree
 *   call->stamp      the subtree's stamp when the call began; if they differ, rule 3 applies
 *   file->changed    the subtree's stamp after the latest change to that open file
 *   file->stamp      the stamp of the call that read file->attrs; stale if less than `changed`
 *   answer->stamp    the stamp of the call that searched; see answer_cache.h
 *
 * In the same way call->moves copies mount->moves, so that a lookup can tell that a rename or a
 * removal overtook it, and start again.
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
/* The same, when its content changed too. It also invalidates the name if a reader has the file. */
void kernel_cache_invalidate_content(struct mount *mount, struct node *node);
/* After any change to the files of the call's collection, which may move the time of records/. */
void kernel_cache_invalidate_records(struct call *call);
/* After a chmod or chown of the call's collection or its records/, which .live/ follows. */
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
/*
 * The same for a CHANGE_DIRECTORY that did not come through the mount. It moves or detaches the
 * node, and waits until the kernel has forgotten the old name.
 */
void kernel_cache_note_directory_change(struct mount *mount, const struct change *change);
