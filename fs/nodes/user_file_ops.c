/* The user's files as nodes: finding, making, removing and renaming them, and their tables. */
#include "fs/nodes/user_file_ops.h"

#include "fs/file/node_address.h"
#include "fs/file/partial_writes.h"
#include "fs/file/user_file.h"
#include "fs/file/working_copy.h"
#include "fs/inode/inode_versions.h"
#include "fs/inode/kernel_cache.h"
#include "fs/live/live.h"
#include "fs/nodes/hidden_entries.h"

/* References to a child's node and to its open file. Empty if there is no such child. */
struct held_child {
	struct mount *mount;
	struct node *node;
	struct open_file *file;
};

#define HELD(name) CLEANUP(held_finish) struct held_child name = {0}

static int hold(struct call *call, const char *name, struct held_child *held)
{
	held->mount = call->mount;
	held->node = node_find(call->mount, call->node, name);
	return held->node ? open_file_retain(call, held->node, &held->file) : 0;
}

static void held_finish(struct held_child *held)
{
	open_file_release(held->mount, held->file);
	node_release(held->mount, held->node, 1);
}

static bool find_provisional(struct call *call, const char *name, struct node_info *entry)
{
	LOCKED(&call->mount->lock);
	const struct node *node = node_child(call->node, name);

	if (!node || !node_is_provisional(node))
		return false;
	*entry = (struct node_info){node->ops, node->file->attrs, CACHE_ALL};
	return true;
}

int user_file_lookup(struct call *call, const char *name, struct node_info *entry)
{
	partial_writes_drop_abandoned(call);
	return find_provisional(call, name, entry) ? 0 : node_address_stat(call, name, entry);
}

static int classify(struct call *call, const char *name, const struct node_ops **ops)
{
	NODE_ADDRESS(address);
	enum kind kind;
	int rc = node_address_find(call, name, &address);

	if (rc == 0)
		rc = file_classify(&address.place, &kind, &call->err);
	if (rc == 0 && address.place.area == AREA_HOME && kind == KIND_SCRATCH &&
	    own_entry_is_permanent(address.place.path))
		rc = error_set(&call->err, EPERM,
			       "%s is the collection's own entry, and cannot be a file",
			       address.place.path);
	if (rc == 0)
		*ops = ops_of_kind(address.place.area, kind);
	return rc;
}

int user_file_create(struct call *call, const char *name, struct node_info *entry)
{
	int rc = classify(call, name, &entry->ops);

	if (rc < 0)
		return rc;
	entry->attrs.ino = store_reserve_ino(call->subtree->store);
	return 1;
}

static int remove_stored(struct call *call, const char *name)
{
	NODE_ADDRESS(address);

	lock_acquire_read(&call->subtree->folder_move_lock);
	int rc = node_address_find(call, name, &address);
	if (rc == 0)
		rc = file_remove(&address.place, &call->err);
	lock_release_rwlock(&call->subtree->folder_move_lock);
	return rc;
}

int user_file_unlink(struct call *call, const char *name)
{
	HELD(held);
	int rc = hold(call, name, &held);

	if (rc < 0)
		return rc;
	if (!held.file)
		return call_stale(call);

	LOCKED(&held.file->change_lock);
	kernel_cache_begin_own_change(call->mount, held.file, OWN_CHANGE_NAME);
	rc = remove_stored(call, name);
	kernel_cache_end_own_change(call->mount, held.file, rc == 0);
	if (rc < 0 && !(rc == -ENOENT && held.file->provisional))
		return rc;
	node_remove(call->mount, call->node, name);
	kernel_cache_invalidate_records(call);
	return 0;
}

int user_file_displace_link(struct call *call, const char *name)
{
	struct place place = {call->subtree->collection, AREA_HOME, name};
	struct attrs attrs;
	enum kind kind;

	if (call->node->ops != &collection_ops || !live_link_is_optional(name))
		return 0;
	int rc = file_stat(&place, &kind, &attrs, &call->err);
	if (rc == 0 && kind == KIND_LINK)
		rc = file_remove(&place, &call->err);
	if (rc < 0 && rc != -ENOENT)
		return rc;
	hidden_reveal(call, name);
	return 0;
}

struct move {
	struct call *call, *target;
	const char *name, *new_name;
	bool replace;
	struct held_child source, replaced;
};

/*
 * Whatever the store has under the new name stays there until the provisional file is committed
 * over it.
 */
static int move_provisional(struct move *move)
{
	const struct node_ops *ops;
	int rc = classify(move->target, move->new_name, &ops);

	if (rc < 0) {
		move->call->err = move->target->err;
		return rc;
	}
	if (ops != move->source.node->ops)
		return error_set(&move->call->err, EPERM,
				 "a file that is still being written cannot become another kind");
	node_move(move->call->mount, move->source.node, move->target->node, move->new_name);
	return 0;
}

static int move_stored(struct move *move)
{
	struct call *call = move->call;
	struct node *node = move->source.node;
	struct cancel cancel = call_cancel(call);
	struct node_info entry;
	NODE_ADDRESS(from);
	NODE_ADDRESS(to);
	int rc = node_address_find(call, move->name, &from);

	if (rc == 0 && node_address_find(move->target, move->new_name, &to) < 0)
		rc = error_nomem(&call->err);
	if (rc < 0)
		return rc;
	kernel_cache_begin_own_change(call->mount, move->source.file, OWN_CHANGE_NAME);
	kernel_cache_begin_own_change(call->mount, move->replaced.file, OWN_CHANGE_NAME);
	rc = file_rename(&from.place, &to.place, move->replace, &cancel, &call->err);
	kernel_cache_end_own_change(call->mount, move->source.file, rc == 0);
	kernel_cache_end_own_change(call->mount, move->replaced.file, rc == 0);
	if (rc < 0)
		return rc;

	bool found = node_address_stat(move->target, move->new_name, &entry) == 0;
	if (found && entry.ops->type == node->ops->type) {
		node->ops = entry.ops;
		node->ino = entry.attrs.ino;
	}
	node_move(call->mount, node, move->target->node, move->new_name);
	/* A committed scratch file has become canonical JSON, of another size. */
	kernel_cache_invalidate_content(call->mount, node);
	return 0;
}

static int move_file(struct move *move)
{
	struct open_file *file = move->source.file;

	/* A scratch file is renamed with all that was written to it, closed or not. */
	if (move->source.node->ops->kind == KIND_SCRATCH) {
		CALL_ON(child, move->call, move->source.node);
		int rc = working_copies_commit(&child, file);

		if (rc < 0) {
			move->call->err = child.err;
			return rc;
		}
	}
	if (file->provisional)
		return move_provisional(move);
	lock_acquire_read(&move->call->subtree->folder_move_lock);
	int rc = move_stored(move);
	lock_release_rwlock(&move->call->subtree->folder_move_lock);
	return rc;
}

/* Locks both files, in the order of their addresses. */
static int move_locked(struct move *move)
{
	struct open_file *first = move->source.file;
	struct open_file *second = move->replaced.file;

	if (second && second < first) {
		first = second;
		second = move->source.file;
	}
	LOCKED(&first->change_lock);
	if (second)
		lock_acquire(&second->change_lock);
	int rc = move_file(move);
	if (second)
		lock_release(&second->change_lock);
	return rc;
}

static int move_folder(struct move *move)
{
	lock_acquire_write(&move->call->subtree->folder_move_lock);
	int rc = move_stored(move);
	lock_release_rwlock(&move->call->subtree->folder_move_lock);
	return rc;
}

static int move_any(struct move *move)
{
	struct call *call = move->call;
	int rc = hold(call, move->name, &move->source);

	if (rc == 0 && hold(move->target, move->new_name, &move->replaced) < 0)
		rc = error_nomem(&call->err);
	if (rc < 0)
		return rc;
	if (!move->source.node || !move->source.file)
		return call_stale(call);
	/* Both names are one file. The kernel cannot tell, if it knows them as two inodes. */
	if (move->source.node == move->replaced.node)
		return 0;

	enum kind kind = move->source.node->ops->kind;
	if (kind == KIND_SETTINGS || kind == KIND_RECORDS || kind == KIND_LINK ||
	    move->source.node->ops == &live_ops)
		return error_set(&call->err, EPERM,
				 "%s is the collection's own entry, and cannot move", move->name);
	if (kind == KIND_SCRATCH && move->replace)
		rc = user_file_displace_link(move->target, move->new_name);
	if (rc < 0)
		return call_repeat(call, &move->target->err);
	return kind == KIND_FOLDER ? move_folder(move) : move_locked(move);
}

int user_file_rename(struct call *call, const char *name, struct call *target, const char *new_name,
		     bool replace)
{
	struct move move = {call, target, name, new_name, replace, {0}, {0}};
	bool remade = target->node->ops == &collection_ops && hidden_from_caller(target, new_name);

	/* An entry that is hidden from the caller may be replaced, even with RENAME_NOREPLACE. */
	move.replace |= remade;
	int rc = move_any(&move);
	held_finish(&move.source);
	held_finish(&move.replaced);
	if (rc < 0)
		return rc;
	if (remade)
		hidden_reveal(target, new_name);
	kernel_cache_invalidate_records(call);
	kernel_cache_invalidate_records(target);
	return 0;
}

static int set_file_attrs(struct call *call, unsigned which, const struct attrs *attrs)
{
	struct open_file *file = NULL;
	unsigned to_store = which;
	int rc = open_file_retain(call, call->node, &file);

	if (rc < 0)
		return rc;
	lock_acquire(&file->change_lock);
	/*
	 * cp and tar set the time before they close. It is then stored with the staged content, so
	 * that a failed commit leaves the old time with the old content.
	 */
	if ((which & SET_MTIME) && working_copies_set_mtime(call->mount, file, attrs->mtime) &&
	    !file->provisional)
		to_store &= ~SET_MTIME;
	rc = user_file_set_attrs(call, file, to_store, attrs);
	lock_release(&file->change_lock);
	if (rc == 0 && (which & SET_MTIME))
		inode_set_mtime(call, attrs->mtime);
	open_file_release(call->mount, file);
	return rc;
}

#define USER_FILE                                                                                  \
	.type = S_IFREG, .is_user_file = true, .stat = user_file_stat,                             \
	.set_attrs = set_file_attrs, .handle = &working_copy_handle

const struct node_ops record_ops = {USER_FILE, .kind = KIND_RECORD, .cache = CACHE_ALL};
const struct node_ops settings_ops = {USER_FILE, .kind = KIND_SETTINGS, .cache = CACHE_ALL};
const struct node_ops scratch_ops = {USER_FILE, .kind = KIND_SCRATCH, .cache = CACHE_ALL};

/* A change to one record can change the names of other documents, so none of them is cached. */
const struct node_ops document_ops = {USER_FILE, .kind = KIND_DOCUMENT,
				      .ino_range = INO_RANGE_DOCUMENTS, .has_metadata = true};
const struct node_ops document_scratch_ops = {
	USER_FILE, .kind = KIND_SCRATCH, .ino_range = INO_RANGE_DOCUMENTS, .has_metadata = true};
