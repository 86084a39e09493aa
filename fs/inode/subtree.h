/* Which store and collection a part of the tree shows. */
#pragma once

#include "fs/inode/mount.h"
#include "fs/subtree_id.h"

#include <uthash.h>

enum alias_action {
	ALIAS_READ,
	ALIAS_CLEARED, /* removed to make room for a new file, and hidden from that thread */
};

/* What a thread did with an alias of a document; see alias.h. */
struct alias_use {
	pid_t thread;
	uint64_t ino;
	enum alias_action action;
};

/* The root, each snapshot and each collection has one, which the nodes below it share. */
struct subtree {
	atomic_uint refs;
	struct subtree_id id;
	struct store *store;
	struct collection *collection; /* or NULL */
	struct subtree *outer;	       /* keeps a collection's store open */
	/* Grows at each change in this subtree; see kernel_cache.h. */
	atomic_uint_fast64_t stamp;
	/*
	 * Shared to commit, rename or remove a file, and exclusive to move a folder. The store
	 * lists a folder before it moves what it found, and would miss a file that was renamed
	 * meanwhile.
	 */
	pthread_rwlock_t folder_move_lock;
	struct node *node; /* under the mount's lock; NULL once that has lost its name */

	/* The latest few, as a ring; under the mount's lock. */
	struct alias_use alias_uses[16];
	size_t alias_use_count;
	UT_hash_handle hh;
};

int subtree_create_root(struct mount *mount, struct subtree **out, struct error *err);
int subtree_create_snapshot(struct mount *mount, const char *name, struct subtree **out,
			    struct error *err);
int subtree_create_collection(struct mount *mount, struct subtree *outer, uint64_t ino,
			      struct subtree **out, struct error *err);
struct subtree *subtree_retain(struct subtree *subtree);
/* Calls the store, so not under the mount's lock. */
void subtree_release(struct subtree *subtree);

/* Gives the subtree a new stamp. Hold the mount's lock, so that stamps only grow. */
void subtree_note_change(struct mount *mount, struct subtree *subtree);
