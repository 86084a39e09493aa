/*
 * The user's files: records, documents, config.json and scratch files.
 *
 * The store has only whole versions. What is being written is staged in its handle
 * (working_copy.c), and a new file is a draft, known to the tree alone, until its first commit. A
 * file that has lost its name stays readable and writable through its handles, and is never
 * committed again.
 */
#pragma once

#include "fs/inode/handle.h"

/* What the handles on one file, and the calls that are changing it, share. */
struct open_file {
	struct node *node;
	/* Held to change the file or a stage of it, so that no commit crosses a rename. */
	pthread_mutex_t busy;
	struct stage *stages;	/* the handles that may write; under `busy` */
	struct buffer metadata; /* a draft's; changed under both `busy` and the mount's lock */

	/* The rest is under the mount's lock. `draft` changes under both. */
	unsigned users;
	struct inode_user *inode_users;
	bool draft;
	bool withdrawn; /* a draft whose write failed: unlisted even before its release */
	struct attrs attrs;
	uint64_t stamp;	  /* the scope's when `attrs` were true; 0 if they never were */
	uint64_t changed; /* the scope's stamp after the latest change that may have been to it */
	struct {
		const struct stage *stage; /* the latest with uncommitted changes, or NULL */
		uint64_t size;
		struct timespec mtime;
		pid_t opener, writer;
	} staged;
	struct open_file *prev, *next; /* among the mount's drafts */
};

/* Each gives a reference, which keeps no node alive. */
int file_retain(struct call *call, struct node *node, struct open_file **out);
int file_begin_draft(struct call *call, const struct attrs *attrs, struct open_file **out);
/* Accepts NULL. A draft vanishes with its last reference. */
void file_release(struct mount *mount, struct open_file *file);

/* Gives the attributes of the present version, and reads it into an empty `out`, if any. */
int file_load(struct call *call, struct buffer *out, struct attrs *attrs);
/* Stores a version, and gives its attributes. Hold `busy`. */
int file_commit(struct call *call, struct open_file *file, struct span content,
		struct timespec mtime, struct attrs *stored);
/* Clears the set-ID bits that a write without privilege clears elsewhere, and returns them. */
int file_clear_set_id(struct call *call);

/* For a directory of files: finds a draft, or else what the store has. */
int file_lookup(struct call *call, const char *name, struct entry *entry);
/* Appends the name of each draft in a directory, and a NUL. */
void file_list_drafts(struct mount *mount, const struct node *directory, struct buffer *out);
/* Shows the size and time of uncommitted changes, if it is their writer who asks. */
void file_overlay(struct call *call, const struct node *node, struct entry *entry);

int file_get_metadata(struct call *call, struct buffer *out);
/* As file_set_metadata. */
int file_change_metadata(struct call *call, const char *key, struct span value, int flags);

/* Under the mount's lock. */

static inline bool file_is_draft(const struct node *node)
{
	return node->file && node->file->draft && !node->file->withdrawn;
}

/* Call it after restamping the node's scope. Accepts NULL. */
static inline void file_note_change(const struct node *node)
{
	if (node && node->file)
		node->file->changed = node_scope(node)->stamp;
}

/* Whether different callers would be told different attributes. */
static inline bool file_is_staged(const struct node *node)
{
	const struct open_file *file = node->file;

	return file && file->staged.stage && (!file->draft || file->staged.size);
}

/* working_copy.c */

extern const struct handle_ops stage_handle;

/* Whether the reader may be going by the size of an earlier version; see former_sizes.h. */
bool stage_may_expect_former_size(struct mount *mount, struct handle *handle);
/* Fails a read that would give its caller a part or a mixture of versions. */
int stage_check_read(struct call *call, struct handle *handle, uint64_t offset, size_t size,
		     bool fills_page_cache);
uint64_t stage_size(struct handle *handle);
/* Hold `busy` for these. The first returns whether any stage will commit that time. */
bool stages_set_mtime(struct mount *mount, struct open_file *file, struct timespec mtime);
int stages_commit(struct call *call, struct open_file *file);

/* user_file_ops.c: operations for a directory of files. */

int file_create(struct call *call, const char *name, struct entry *entry);
int file_unlink(struct call *call, const char *name);
int file_move(struct call *call, const char *name, struct call *target, const char *new_name,
	      bool replace);

/* folder.c */

/* ENOTEMPTY if that child of the call's directory has a draft, or anything in the store. */
int folder_check_empty(struct call *call, const char *name);
int folder_mkdir(struct call *call, const char *name, struct entry *entry);
int folder_rmdir(struct call *call, const char *name);
