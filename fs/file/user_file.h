/*
 * The user's files: records, documents, config.json and scratch files.
 *
 * The store has only whole versions, which these functions load and commit. What is being written
 * is staged in its handle (staging.h). A file that has lost its name stays readable and
 * writable through its handles, and is never committed again.
 */
#pragma once

#include "fs/inode/handle.h"

/* Gives the attributes of the present version, and reads it into an empty `out`, if any. */
int user_file_load(struct call *call, struct buffer *out, struct attrs *attrs);
/* Stores a version, and gives its attributes. Hold `change_lock`. */
int user_file_commit(struct call *call, struct open_file *file, struct span content,
		     struct timespec mtime, struct attrs *stored);
int user_file_stat(struct call *call, struct node_info *entry);
/* Sets those named by `which`, as in store.h. Hold `change_lock`. */
int user_file_set_attrs(struct call *call, struct open_file *file, unsigned which,
			const struct attrs *attrs);
/* Clears the set-ID bits that a write without privilege clears elsewhere, and returns them. */
int user_file_clear_set_id(struct call *call);

/* Shows the size and time of uncommitted changes, if it is their writer who asks. */
void user_file_show_staged_attrs(struct call *call, const struct node *node,
				 struct node_info *entry);

int user_file_get_metadata(struct call *call, struct buffer *out);
/* As file_set_metadata. */
int user_file_change_metadata(struct call *call, const char *key, struct span value, int flags);
