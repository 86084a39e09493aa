/*
 * Which folder is synced with which collection. The list is $XDG_STATE_HOME/vecfs/folders.json, and
 * what else sync keeps about a folder lies beside it, under the pair's key.
 */
#pragma once

#include "index/base/bytes.h"

struct pair {
	char *folder;	     /* canonical */
	char *former_folder; /* where it was before it was moved, or NULL */
	char *collection;    /* absolute, or else relative to the mount of the user's own store */
	char *key;	     /* a file name that no other pair has */
	char *identity;	     /* of the folder's inode, which tells a moved folder from a new one */
	char *encoding;	     /* the last --encoding, or NULL */
};

/* Starts as {0}, and owns its pairs. */
struct pairs {
	struct pair *items;
	size_t count;
};

/* Sets `out` to the path of a file in the user's state folder. */
int state_path(const char *name, struct buffer *out, struct error *err);
/*
 * Returns a descriptor that holds the lock of this name in the state folder, which is made if it is
 * new. Unless it is NULL, `waiting` is said if another process has the lock.
 */
int state_lock(const char *name, const char *waiting, struct error *err);
/* Replaces a file in the state folder, all at once. The caller holds a lock that covers it. */
int state_write(const char *name, struct span content, struct error *err);
/* Appends such a file. A missing one is empty. */
int state_read(const char *name, struct buffer *out, struct error *err);

/* The caller finishes `pairs`, after a failure too. */
int pairs_load(struct pairs *pairs, struct error *err);
/* The caller has held the lock PAIRS_LOCK since it loaded them. */
int pairs_save(const struct pairs *pairs, struct error *err);
#define PAIRS_LOCK "folders.lock"
/* Adds an empty pair, and moves the others. NULL without memory. */
struct pair *pairs_add(struct pairs *pairs);
/* The pair of the innermost synced folder that is or holds a canonical path, or NULL. */
struct pair *pairs_find_enclosing(const struct pairs *pairs, const char *path);
void pairs_finish(struct pairs *pairs);

/* Sets `out` to the path of the pair's collection, and mounts the user's own store if need be. */
int pair_collection_path(const struct pair *pair, struct buffer *out, struct error *err);
