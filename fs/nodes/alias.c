#include "fs/nodes/alias.h"

#include "fs/callers/programs.h"
#include "fs/file/node_address.h"
#include "fs/file/permissions.h"
#include "fs/nodes/user_file_ops.h"

#include <unistd.h>

/* 1 if that child of the call's node, or with no name the node itself, is an alias. */
static int is_alias(struct call *call, const char *name)
{
	NODE_ADDRESS(address);
	int rc = node_address_find(call, name, &address);

	if (rc < 0 || !strchr(address.place.path, '%'))
		return rc;
	return file_is_alias(&address.place, &call->err);
}

static bool caller_has(const struct call *call, enum program_trait trait)
{
	struct process_info info;

	return process_read(call->caller.pid, &info) && program_has(&info, trait);
}

static void note_use(struct call *call, uint64_t ino, enum alias_action action)
{
	LOCKED(&call->mount->lock);
	struct subtree *subtree = call->subtree;

	subtree->alias_uses[subtree->alias_use_count++ % COUNT_OF(subtree->alias_uses)] =
		(struct alias_use){call->caller.pid, ino, action};
}

static bool caller_did(struct call *call, uint64_t ino, enum alias_action action)
{
	LOCKED(&call->mount->lock);

	for (size_t i = 0; i < COUNT_OF(call->subtree->alias_uses); i++) {
		const struct alias_use *use = &call->subtree->alias_uses[i];

		if (use->thread == call->caller.pid && use->ino == ino && use->action == action)
			return true;
	}
	return false;
}

int alias_lookup(struct call *call, const char *name, struct node_info *entry)
{
	int rc = user_file_lookup(call, name, entry);

	if (rc < 0 || !strchr(name, '%'))
		return rc;

	struct node_info stored = {0};
	rc = is_alias(call, name);
	/* A provisional file of this name is not an alias, and has another inode number. */
	if (rc <= 0 || node_address_stat(call, name, &stored) < 0 ||
	    stored.attrs.ino != entry->attrs.ino)
		return rc < 0 ? rc : 0;
	if (caller_did(call, entry->attrs.ino, ALIAS_CLEARED) ||
	    caller_has(call, PROGRAM_SKIPS_CURRENT_FILES))
		return -ENOENT;
	return 0;
}

int alias_unlink(struct call *call, const char *name)
{
	struct node_info found = {0};
	struct node_info stored = {0};

	if (!strchr(name, '%'))
		return user_file_unlink(call, name);

	struct process_info info;
	bool is_known = process_read(call->caller.pid, &info);
	bool unlinks_first = is_known && program_has(&info, PROGRAM_UNLINKS_BEFORE_CREATING);
	int rc = is_alias(call, name);
	if (rc == 0) {
		rc = user_file_unlink(call, name);
		/* Removing the file may have uncovered an alias of the same name. Hide that too. */
		if (rc == 0 && unlinks_first && node_address_stat(call, name, &stored) == 0)
			note_use(call, stored.attrs.ino, ALIAS_CLEARED);
		return rc;
	}
	if (rc > 0)
		rc = user_file_lookup(call, name, &found);
	if (rc == 0)
		rc = node_address_stat(call, name, &stored);
	if (rc < 0)
		return rc;

	/* If the inode numbers differ, the name is that of a provisional file. */
	bool names_document = found.attrs.ino == stored.attrs.ino;
	if (names_document && !is_known)
		return error_set(
			&call->err, EPERM,
			"this is a hit's name for a document, and an unknown caller may only be making room; use the document's own path");
	/*
	 * Such a program is only making room, unless it has read the file, as mv has after copying
	 * it.
	 */
	if (names_document && (!unlinks_first || caller_did(call, stored.attrs.ino, ALIAS_READ)))
		return user_file_unlink(call, name);
	if (unlinks_first)
		note_use(call, stored.attrs.ino, ALIAS_CLEARED);
	node_remove(call->mount, call->node, name);
	return 0;
}

static bool is_provisional(struct call *call)
{
	LOCKED(&call->mount->lock);

	return call->node->file && call->node->file->provisional;
}

/* Turns the alias's node into a provisional file, unless another open has just done so. */
static int begin_new_file(struct call *call, struct open_file *file)
{
	struct open_file *provisional;
	struct attrs attrs;
	int rc = node_address_stat_records(call, &attrs);

	if (rc < 0)
		return rc;
	/* The kernel has checked the document's mode, but this adds a name to the directory. */
	if (!caller_has_access(call, &attrs, W_OK))
		return error_set(&call->err, EACCES, "user %u may not make a file in documents/",
				 call->caller.uid);

	LOCKED(&file->change_lock);
	if (is_provisional(call))
		return 0;
	caller_attrs_for_new_record(call, &attrs);
	attrs.ino = store_reserve_ino(call->subtree->store);
	attrs.size = 0;
	attrs.mtime = attrs.ctime = time_now();
	rc = open_file_begin_provisional(call, &attrs, &provisional);
	if (rc < 0)
		return rc;
	call->node->ino = attrs.ino;
	open_file_release(call->mount, provisional);
	return 0;
}

int alias_open(struct call *call, int flags, struct handle **out)
{
	const struct node_ops *ops = call->node->ops;
	struct open_file *file = NULL;
	int rc = ops == &document_ops && !is_provisional(call) ? is_alias(call, NULL) : 0;

	if (rc > 0 && (flags & O_ACCMODE) == O_RDONLY && !(flags & O_TRUNC)) {
		note_use(call, call->node->ino, ALIAS_READ);
	} else if (rc > 0) {
		rc = call_check_writable(call);
		if (rc == 0 && !(flags & O_TRUNC))
			rc = error_set(
				&call->err, EPERM,
				"this is a hit's name for a document, which cannot be edited through it; use the document's own path");
		if (rc == 0)
			rc = open_file_retain(call, call->node, &file);
		if (rc == 0)
			rc = begin_new_file(call, file);
	}
	if (rc >= 0)
		rc = handle_create(call, ops->handle, flags, out);
	open_file_release(call->mount, file);
	return rc;
}
