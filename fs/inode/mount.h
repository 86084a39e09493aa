/*
 * The state of one mount.
 *
 * Locks are taken in this order:
 *
 *   1. handle->lock
 *   2. open_file->change_lock (of two files, the lower address first), or pending_query->lock
 *   3. subtree->folder_move_lock
 *   4. mount->lock, or the lock of one of the parts at the end of struct mount
 *
 * Nothing calls the store, reads /proc or waits for the kernel under mount->lock, so a slow call
 * delays only those who use the same file.
 */
#pragma once

#include "fs/fs.h"
#include "fs/locked.h"

#include <fuse_lowlevel.h>
#include <pthread.h>
#include <stdatomic.h>

/* The sizes that the kernel has been told for one inode. */
struct reported_size {
	fuse_ino_t id;
	uint32_t latest, greatest;
};

struct mount {
	const struct fs_options *options;
	struct store *store;	 /* the live one; a call finds its own in its subtree */
	double cache_seconds;	 /* see store_cache_seconds */
	bool hears_every_change; /* so what was true stays true until the store says otherwise */
	struct fuse_session *session;
	uid_t uid; /* of whoever mounted */
	gid_t gid;

	pthread_mutex_t lock; /* guards the tree and these lists */
	struct node *root;
	struct node *orphans;	     /* nodes without a name, which the kernel has yet to forget */
	struct subtree *collections; /* those of the live store that have a node, by inode number */
	struct handle *handles;
	struct open_file *provisional_files;
	struct suspended_write *suspended;
	struct poller *pollers;
	struct former_sizes *former_sizes;
	time_t contended_until[1024]; /* by the hash of a name; see inode_versions.h */
	struct reported_size
		reported_sizes[1024]; /* by the hash of an id; a newer one takes the slot */

	atomic_uint_fast64_t serial; /* the source of stamps and generation numbers */
	atomic_uint_fast64_t moves;  /* counts the nodes that lost or changed their name */
	atomic_bool is_stopping;     /* it only finishes the requests that it has taken */
	atomic_size_t held;	     /* bytes in open handles */

	struct error_log *error_log;
	struct hidden_entries *hidden;
	struct pending_queries *pending_queries;
	struct answer_cache *answers;
	struct name_invalidator *invalidator;
	struct posix_locks *locks;
};
