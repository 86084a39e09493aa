/* Making, removing and moving the files in a collection. */
#include "fs/file/node_address.h"
#include "fs/file/user_file.h"
#include "fs/inode/kernel_cache.h"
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

static int classify(struct call *call, const char *name, const struct node_ops **ops)
{
	NODE_ADDRESS(address);
	enum kind kind;
	int rc = node_address_find(call, name, &address);

	if (rc == 0)
		rc = file_classify(&address.place, &kind, &call->err);
	if (rc == 0 && address.place.area == AREA_HOME && kind == KIND_SCRATCH &&
	    own_entry_set_of(address.place.path))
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

int user_file_unlink(struct call *call, const char *name)
{
	HELD(held);
	NODE_ADDRESS(address);
	int rc = hold(call, name, &held);

	if (rc == 0)
		rc = node_address_find(call, name, &address);
	if (rc < 0)
		return rc;
	if (!held.file)
		return call_stale(call);

	LOCKED(&held.file->change_lock);
	cache_claim(held.node, NULL);
	rc = file_remove(&address.place, &call->err);
	cache_claim(NULL, NULL);
	if (rc < 0 && !(rc == -ENOENT && held.file->provisional))
		return rc;
	node_remove(call->mount, call->node, name);
	kernel_cache_invalidate_records(call);
	return 0;
}

struct move {
	struct call *call, *target;
	const char *name, *new_name;
	bool replace;
	struct held_child source, replaced;
};

/* Whatever the store has under the new name stays there until the provisional file is committed
 * over it. */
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
	cache_claim(node, move->replaced.node);
	rc = file_rename(&from.place, &to.place, move->replace, &cancel, &call->err);
	cache_claim(NULL, NULL);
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
	return file->provisional ? move_provisional(move) : move_stored(move);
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
		pthread_mutex_lock(&second->change_lock);
	int rc = move_file(move);
	if (second)
		pthread_mutex_unlock(&second->change_lock);
	return rc;
}

static int move_folder(struct move *move)
{
	pthread_rwlock_wrlock(&move->call->subtree->folder_move_lock);
	int rc = move_stored(move);
	pthread_rwlock_unlock(&move->call->subtree->folder_move_lock);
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
	/* The kernel does not see that two inodes of one file are the same. */
	if (move->source.node == move->replaced.node)
		return 0;

	enum kind kind = move->source.node->ops->kind;
	if (kind == KIND_SETTINGS || kind == KIND_RECORDS || kind == KIND_LINK ||
	    move->source.node->ops == &live_ops)
		return error_set(&call->err, EPERM,
				 "%s is part of every collection and cannot move", move->name);
	return kind == KIND_FOLDER ? move_folder(move) : move_locked(move);
}

int user_file_rename(struct call *call, const char *name, struct call *target, const char *new_name,
		     bool replace)
{
	struct move move = {call, target, name, new_name, replace, {0}, {0}};
	bool remade = target->node->ops == &collection_ops && hidden_from_caller(target, new_name);

	/* To this caller the name is free, though the store has it. */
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
