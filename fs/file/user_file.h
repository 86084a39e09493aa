/*
 * The user's files: records, documents, config.json and scratch files.
 *
 * The store has only whole versions. What is being written is staged in its handle
 * (working_copy.c), and a new file is a provisional file, known to the tree alone, until its first
 * commit. A file that has lost its name stays readable and writable through its handles, and is
 * never committed again.
 */
#pragma once

#include "fs/inode/handle.h"

/* What the handles on one file, and the calls that are changing it, share. */
struct open_file {
	struct node *node;
	/* Held to change the file or a working copy of it, so that no commit crosses a rename. */
	pthread_mutex_t change_lock;
	struct working_copy *working_copies; /* the handles that may write; under `change_lock` */
	struct buffer metadata; /* a provisional file's; changed under both `change_lock` and the
				   mount's lock */

	/* The rest is under the mount's lock. `provisional` changes under both. */
	unsigned users;
	struct inode_user *inode_users;
	bool provisional;
	bool withdrawn; /* a provisional file whose write failed: unlisted even before its release
			 */
	struct attrs attrs;
	uint64_t stamp;	  /* the subtree's when `attrs` were true; 0 if they never were */
	uint64_t changed; /* the subtree's stamp after the latest change that may have been to it */
	struct {
		const struct working_copy *copy; /* the latest with uncommitted changes, or NULL */
		uint64_t size;
		struct timespec mtime;
		pid_t opener, writer;
	} staged;
	struct open_file *prev, *next; /* among the mount's provisional files */
};

/* Each gives a reference, which keeps no node alive. */
int open_file_retain(struct call *call, struct node *node, struct open_file **out);
int open_file_begin_provisional(struct call *call, const struct attrs *attrs,
				struct open_file **out);
/* Accepts NULL. A provisional file vanishes with its last reference. */
void open_file_release(struct mount *mount, struct open_file *file);

/* Gives the attributes of the present version, and reads it into an empty `out`, if any. */
int user_file_load(struct call *call, struct buffer *out, struct attrs *attrs);
/* Stores a version, and gives its attributes. Hold `change_lock`. */
int user_file_commit(struct call *call, struct open_file *file, struct span content,
		     struct timespec mtime, struct attrs *stored);
/* Clears the set-ID bits that a write without privilege clears elsewhere, and returns them. */
int user_file_clear_set_id(struct call *call);

/* For a directory of files: finds a provisional file, or else what the store has. */
int user_file_lookup(struct call *call, const char *name, struct node_info *entry);
/* Appends the name of each provisional file in a directory, and a NUL. */
void open_file_list_provisional(struct mount *mount, const struct node *directory,
				struct buffer *out);
/* Shows the size and time of uncommitted changes, if it is their writer who asks. */
void user_file_show_staged_attrs(struct call *call, const struct node *node,
				 struct node_info *entry);

int user_file_get_metadata(struct call *call, struct buffer *out);
/* As file_set_metadata. */
int user_file_change_metadata(struct call *call, const char *key, struct span value, int flags);

/* Under the mount's lock. */

static inline bool node_is_provisional(const struct node *node)
{
	return node->file && node->file->provisional && !node->file->withdrawn;
}

/* Call it after restamping the node's subtree. Accepts NULL. */
static inline void node_note_change(const struct node *node)
{
	if (node && node->file)
		node->file->changed = node_subtree(node)->stamp;
}

/* Whether different callers would be told different attributes. */
static inline bool node_has_staged_changes(const struct node *node)
{
	const struct open_file *file = node->file;

	return file && file->staged.copy && (!file->provisional || file->staged.size);
}

/* working_copy.c */

extern const struct handle_ops working_copy_handle;

/* Whether the reader may be going by the size of an earlier version; see former_sizes.h. */
bool working_copy_may_expect_former_size(struct mount *mount, struct handle *handle);
/* Fails a read that would give its caller a part or a mixture of versions. */
int working_copy_check_read(struct call *call, struct handle *handle, uint64_t offset, size_t size,
			    bool fills_page_cache);
uint64_t working_copy_size(struct handle *handle);
/* Hold `change_lock` for these. The first returns whether any working copy will commit that time.
 */
bool working_copies_set_mtime(struct mount *mount, struct open_file *file, struct timespec mtime);
int working_copies_commit(struct call *call, struct open_file *file);

/* user_file_ops.c: operations for a directory of files. */

int user_file_create(struct call *call, const char *name, struct node_info *entry);
int user_file_unlink(struct call *call, const char *name);
int user_file_rename(struct call *call, const char *name, struct call *target, const char *new_name,
		     bool replace);

/* folder.c */

/* ENOTEMPTY if that child of the call's directory has a provisional file, or anything in the store.
 */
int node_address_check_empty(struct call *call, const char *name);
int user_folder_mkdir(struct call *call, const char *name, struct node_info *entry);
int user_folder_rmdir(struct call *call, const char *name);
