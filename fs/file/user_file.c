#include "fs/file/user_file.h"

#include "fs/callers/process.h"
#include "fs/file/node_address.h"
#include "fs/file/permissions.h"
#include "fs/inode/kernel_cache.h"
#include "store/format/metadata.h"

#include <sys/xattr.h>
#include <utlist.h>

/*
 * The kernel does not say which handle an fstat is on, so the writer is recognised by its process.
 * Everyone else must see the size of what they would read, or a backup would cut it short.
 */
void user_file_show_staged_attrs(struct call *call, const struct node *node,
				 struct node_info *entry)
{
	pid_t caller = call->caller.pid;

	lock_acquire(&call->mount->lock);
	if (!node->file || !node->file->staged.copy) {
		lock_release(&call->mount->lock);
		return;
	}
	typeof(node->file->staged) staged = node->file->staged;
	lock_release(&call->mount->lock);

	if (caller == staged.opener || caller == staged.writer ||
	    process_of_thread(caller) == process_of_thread(staged.writer)) {
		entry->attrs.size = staged.size;
		entry->attrs.mtime = staged.mtime;
	}
	entry->uncached |= CACHE_ATTRS;
}

/* What the tree knows of a file without asking the store. */
struct known_attrs {
	enum node_state state;
	bool provisional;
	bool has_attrs;
	bool is_current;
	struct attrs attrs;
};

static struct known_attrs read_known_attrs(struct call *call)
{
	LOCKED(&call->mount->lock);
	const struct open_file *file = call->node->file;
	struct known_attrs known = {.state = call->node->state};

	if (file && file->stamp) {
		/*
		 * `changed` is kept only for the kinds that the kernel may cache. For the others,
		 * any change in the subtree may have been to this file.
		 */
		const struct node_ops *ops = call->node->ops;
		uint64_t changed = ops->cache ? file->changed : call->subtree->stamp;

		known.provisional = file->provisional;
		known.has_attrs = true;
		known.is_current = file->provisional || known.state != NODE_NAMED ||
				   (call->mount->hears_every_change && file->stamp >= changed);
		known.attrs = file->attrs;
	}
	return known;
}

static void remember(struct call *call, const struct attrs *attrs)
{
	LOCKED(&call->mount->lock);
	struct open_file *file = call->node->file;

	if (!file || file->provisional || file->stamp > call->stamp ||
	    (file->stamp && call->node->state != NODE_NAMED))
		return;
	file->attrs = *attrs;
	file->stamp = call->stamp;
}

/*
 * Returns 1 if the name now stands for another file, and gives that file's attributes. They suit a
 * caller who came by the name, and ESTALE would not do, as the kernel retries only once.
 */
static int stat_stored(struct call *call, enum node_state state, struct attrs *attrs)
{
	struct node_info found;
	int rc = state == NODE_NAMED || state == NODE_REPLACED
			 ? node_address_stat(call, NULL, &found)
			 : -ENOENT;

	if (rc < 0)
		return rc;
	if (found.ops->type != S_IFREG)
		return -ENOENT;
	*attrs = found.attrs;
	return found.attrs.ino != call->node->ino;
}

int user_file_stat(struct call *call, struct node_info *entry)
{
	struct known_attrs known = read_known_attrs(call);

	entry->attrs = known.attrs;
	if (!known.is_current) {
		int rc = stat_stored(call, known.state, &entry->attrs);

		if (rc == 0) {
			remember(call, &entry->attrs);
		} else if (known.has_attrs && (rc == 1 || rc == -ENOENT)) {
			entry->attrs = known.attrs;
		} else if (rc < 0) {
			return rc;
		}
		entry->uncached = rc ? CACHE_ALL : 0;
	}
	user_file_show_staged_attrs(call, call->node, entry);
	return 0;
}

int user_file_load(struct call *call, struct buffer *out, struct attrs *attrs)
{
	struct known_attrs known = read_known_attrs(call);
	NODE_ADDRESS(address);

	if (known.state == NODE_REMOVED)
		return call_stale(call);
	if (known.provisional && known.state == NODE_NAMED) {
		*attrs = known.attrs;
		return 0;
	}
	int rc = node_address_find(call, NULL, &address);
	if (rc == 0)
		rc = out ? file_read(&address.place, out, attrs, &call->err)
			 : stat_stored(call, known.state, attrs);
	if (rc < 0)
		return rc == -ENOENT ? call_stale(call) : rc;
	remember(call, attrs);
	return 0;
}

static int write_version(struct call *call, struct open_file *file, bool is_provisional,
			 struct file_write *write)
{
	struct attrs wanted = write->attrs;
	NODE_ADDRESS(address);
	int rc = node_address_find(call, NULL, &address);

	if (rc < 0)
		return rc;
	kernel_cache_begin_own_change(call->mount, file, OWN_CHANGE_UPDATE);
	rc = file_write(&address.place, write, &call->err);
	/* A provisional file that was renamed over a file brings its own mode and owner. */
	if (rc == 0 && is_provisional && write->attrs.ino != wanted.ino) {
		rc = file_set_attrs(&address.place, SET_MODE | SET_UID | SET_GID, &wanted,
				    &call->err);
		write->attrs = wanted;
	}
	kernel_cache_end_own_change(call->mount, file, rc == 0);
	return rc;
}

/*
 * Whether a document was removed or renamed through records/ while it was open. The store tells of
 * ids and not of paths in documents/, so each commit has to look.
 */
static bool document_is_gone(struct call *call, const struct known_attrs *known)
{
	struct attrs attrs;

	if (known->provisional || call->node->ops != &document_ops)
		return false;
	int rc = stat_stored(call, known->state, &attrs);
	if (rc != 1 && rc != -ENOENT)
		return false;
	error_fill(&call->err, ENOENT,
		   "it was removed, replaced or renamed while open, so the write was dropped");
	call_log(call, NULL);
	return true;
}

/* The attributes count as stale even so, since another writer may have come after this one. */
static void note_own_change(struct call *call, struct open_file *file, const struct attrs *attrs)
{
	assert(lock_is_held(&call->mount->lock));
	subtree_note_change(call->mount, call->subtree);
	node_note_change(file->node);
	file->attrs = *attrs;
}

static void note_commit(struct call *call, struct open_file *file, const struct attrs *attrs)
{
	struct mount *mount = call->mount;

	lock_acquire(&mount->lock);
	struct node *parent = file->provisional ? file->node->parent : NULL;
	if (parent) {
		DL_DELETE(mount->provisional_files, file);
		parent->refs++;
		/*
		 * Restart any lookup under way, which may have the inode number from before the
		 * commit.
		 */
		mount->moves++;
	}
	file->provisional = file->withdrawn = false;
	note_own_change(call, file, attrs);
	file->node->ino = attrs->ino;
	lock_release(&mount->lock);

	kernel_cache_invalidate_content(mount, file->node);
	kernel_cache_invalidate_records(call);
	if (parent)
		kernel_cache_invalidate(mount, parent);
	node_release(mount, parent, 1);
}

int user_file_commit(struct call *call, struct open_file *file, struct span content,
		     struct timespec mtime, struct attrs *stored)
{
	struct known_attrs known = read_known_attrs(call);
	struct cancel cancel = call_cancel(call);
	struct file_write write = {content, buffer_span(&file->metadata), known.attrs, &cancel};
	int rc = 0;

	assert(lock_is_held(&file->change_lock));
	write.attrs.mtime = mtime;
	write.attrs.size = content.size;
	lock_acquire_read(&call->subtree->folder_move_lock);
	bool gone = known.state != NODE_NAMED || document_is_gone(call, &known);
	if (!gone)
		rc = write_version(call, file, known.provisional, &write);
	lock_release_rwlock(&call->subtree->folder_move_lock);
	if (rc < 0)
		return rc;
	note_commit(call, file, &write.attrs);
	*stored = write.attrs;
	buffer_finish(&file->metadata);
	return 0;
}

static void apply_attrs(struct attrs *to, unsigned which, const struct attrs *from)
{
	if (which & SET_MODE)
		to->mode = from->mode;
	if (which & SET_UID)
		to->uid = from->uid;
	if (which & SET_GID)
		to->gid = from->gid;
	if (which & SET_MTIME)
		to->mtime = from->mtime;
	to->ctime = time_now();
}

static int store_attrs(struct call *call, struct open_file *file, unsigned which,
		       const struct attrs *wanted)
{
	struct known_attrs known = read_known_attrs(call);
	struct attrs attrs = *wanted;

	if (known.provisional || known.state != NODE_NAMED) {
		if (!known.has_attrs)
			return call_stale(call);
		lock_acquire(&call->mount->lock);
		apply_attrs(&file->attrs, which, wanted);
		lock_release(&call->mount->lock);
		return 0;
	}
	/* tar sets the owner of every file. Save a commit when that changes nothing. */
	if (known.is_current && known.attrs.uid == wanted->uid)
		which &= ~SET_UID;
	if (known.is_current && known.attrs.gid == wanted->gid)
		which &= ~SET_GID;
	if (!which)
		return 0;
	kernel_cache_begin_own_change(call->mount, file, OWN_CHANGE_UPDATE);
	int rc = node_address_set_attrs(call, NULL, which, &attrs);
	kernel_cache_end_own_change(call->mount, file, rc == 0);
	if (rc < 0)
		return rc;
	lock_acquire(&call->mount->lock);
	note_own_change(call, file, &attrs);
	lock_release(&call->mount->lock);
	kernel_cache_invalidate_untold(call);
	return 0;
}

int user_file_set_attrs(struct call *call, struct open_file *file, unsigned which,
			const struct attrs *attrs)
{
	assert(lock_is_held(&file->change_lock));
	int rc = store_attrs(call, file, which, attrs);

	/* The reply updates only the inode that the call came through. */
	if (call->id != node_id(call->mount, call->node))
		kernel_cache_invalidate(call->mount, call->node);
	return rc;
}

int user_file_clear_set_id(struct call *call)
{
	struct known_attrs known = read_known_attrs(call);
	struct attrs attrs = known.attrs;

	/* If the file cannot be found, the write has nothing to change either. */
	if (!known.is_current && stat_stored(call, known.state, &attrs) != 0)
		return 0;
	uint32_t cleared = attrs.mode & S_ISUID;
	/* Without the group's execute bit it grants nothing, and a member may leave it. */
	if ((attrs.mode & S_ISGID) &&
	    ((attrs.mode & S_IXGRP) || !caller_is_in_group(call, attrs.gid)))
		cleared |= S_ISGID;
	if (!cleared)
		return 0;
	attrs.mode &= ~cleared;

	struct open_file *file = NULL;
	int rc = open_file_retain(call, call->node, &file);
	if (rc < 0)
		return rc;
	lock_acquire(&file->change_lock);
	rc = user_file_set_attrs(call, file, SET_MODE, &attrs);
	lock_release(&file->change_lock);
	open_file_release(call->mount, file);
	kernel_cache_invalidate(call->mount, call->node);
	return rc < 0 ? rc : (int)cleared;
}

/*
 * This avoids `change_lock`, which a slow commit holds. Newer versions of ls -l read the extended
 * attributes of every file, and would wait.
 */
static bool copy_provisional_metadata(struct call *call, struct buffer *out)
{
	LOCKED(&call->mount->lock);
	const struct open_file *file = call->node->file;

	if (!file || !file->provisional)
		return false;
	buffer_set(out, buffer_span(&file->metadata));
	return true;
}

int user_file_get_metadata(struct call *call, struct buffer *out)
{
	NODE_ADDRESS(address);

	if (copy_provisional_metadata(call, out) || read_known_attrs(call).state != NODE_NAMED)
		return buffer_check(out, &call->err);
	int rc = node_address_find(call, NULL, &address);
	return rc < 0 ? rc : file_read_metadata(&address.place, out, &call->err);
}

static int change_provisional_metadata(struct call *call, struct open_file *file, const char *key,
				       struct span value, int flags)
{
	CLEANUP(buffer_finish) struct buffer scratch = {0};
	int rc = metadata_get(buffer_span(&file->metadata), key, &scratch, &call->err);

	assert(lock_is_held(&file->change_lock));
	if (rc == 0 && (flags & XATTR_CREATE))
		return error_set(&call->err, EEXIST, "the key is already set");
	if (rc < 0 && (rc != -ENODATA || (flags & XATTR_REPLACE)))
		return rc;
	LOCKED(&call->mount->lock);
	return metadata_set(&file->metadata, key, value, &call->err);
}

static int change_metadata_held(struct call *call, struct open_file *file, const char *key,
				struct span value, int flags)
{
	LOCKED(&file->change_lock);
	struct known_attrs known = read_known_attrs(call);
	NODE_ADDRESS(address);

	if (known.provisional || known.state != NODE_NAMED)
		return change_provisional_metadata(call, file, key, value, flags);
	int rc = node_address_find(call, NULL, &address);
	if (rc == 0)
		rc = file_set_metadata(&address.place, key, value, flags, &call->err);
	kernel_cache_invalidate(call->mount, call->node);
	kernel_cache_invalidate_untold(call);
	return rc;
}

int user_file_change_metadata(struct call *call, const char *key, struct span value, int flags)
{
	struct open_file *file = NULL;
	int rc = open_file_retain(call, call->node, &file);

	if (rc < 0)
		return rc;
	rc = change_metadata_held(call, file, key, value, flags);
	open_file_release(call->mount, file);
	return rc;
}
