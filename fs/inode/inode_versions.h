/*
 * Keeps the versions of a file apart in the kernel.
 *
 * The kernel has one size and one page cache for each inode. fstat, sendfile, copy_file_range and
 * mmap use them, mostly without asking the daemon, and O_TRUNC and write change them. So a node is
 * shown to the kernel as several inodes when its handles disagree. They have the same st_ino, and
 * their FUSE ids differ only in a tag (node.h).
 *
 *   1. Handles share an inode only if all are read-only with the same version, or all write-only.
 *   2. An inode reports the size and time of the version that is being read through it.
 *   3. A lookup never gives an inode that is being read at another version than the latest.
 *
 * An open that would break the first rule fails with ESTALE, at which the kernel looks the name up
 * again and retries, but only once. So the name then counts as contended for a few seconds, during
 * which each lookup gets an inode that nobody else has.
 */
#pragma once

#include "fs/inode/call.h"

/* A handle, in its open file's list. Under the mount's lock. Starts as {0}. */
struct inode_user {
	fuse_ino_t id;
	int access; /* O_RDONLY, O_WRONLY or O_RDWR */
	pid_t opener;
	pid_t refused;	    /* the last thread whose open failed because of this handle */
	bool reads_version; /* its content is `version`, which it has not changed */
	bool size_was_asked;
	bool kernel_size_is_doubtful; /* it may be too great, until the opener calls fstat */
	struct attrs version;
	struct inode_user *prev, *next;
};

/* Whether nothing, not even the mode, changed between two sets of attributes of one file. */
bool inode_is_same_version(const struct attrs *a, const struct attrs *b);

/*
 * Adds a new handle to the call's inode, or fails with ESTALE. `version` is the one that the handle
 * will read, or NULL if it is write-only or starts empty, and `last_byte` is that of its content.
 * Hold a reference to the node's open file.
 */
int inode_join(struct call *call, struct inode_user *user, int access, const struct attrs *version,
	       char last_byte);
/* Accepts a user that never joined. */
void inode_leave(struct mount *mount, struct node *node, struct inode_user *user);
/* The handle now reads another version. Hold no lock that a read needs. */
void inode_switch_version(struct call *call, struct inode_user *user, const struct attrs *version,
			  char last_byte);
/* The handle is about to change its content. */
void inode_begin_writing(struct mount *mount, struct inode_user *user);
/* After utimens through the call's inode: its readers are to report the new time. */
void inode_set_mtime(struct call *call, struct timespec mtime);
/* Whether the page cache of the handle's inode would serve exactly the handle's version. */
bool inode_may_cache_pages(struct mount *mount, const struct node *node,
			   const struct inode_user *user);
/* Call it before replying ESTALE. The kernel retries once, and must then get an unused inode. */
void inode_expect_retry(struct call *call);

/* Hold the mount's lock for the rest. */

/* Moves the node to a new inode if a lookup that found `latest` must not give the present one. */
bool inode_renew(struct mount *mount, struct node *node, const struct attrs *latest);
/* Gives `attrs` the size and time that inode `id` must report. Returns whether they differed. */
bool inode_apply_version(const struct node *node, fuse_ino_t id, pid_t caller, struct attrs *attrs);
/* A reply is about to give the kernel this size. */
void inode_note_size(struct mount *mount, fuse_ino_t id, uint64_t size);
/* Whether the kernel may remember the name and attributes of inode `id`. */
bool inode_is_cacheable(struct mount *mount, const struct node *node, fuse_ino_t id);
/* Whether a change to the file leaves a handle with an old version. Accepts NULL. */
bool inode_has_readers(const struct node *node);
