/* The entries of the store, in memory. Hold the store's lock for every call, and to use a node. */
#pragma once

#include "store/remote/chroma/state.h"

#include <uthash.h>

struct tree_node {
	struct entry entry;
	struct buffer name, metadata;
	struct buffer data; /* of a directory: the name that the server has for it */
	/* When the server was last asked about a directory, and about what is in it. */
	double checked_at, listed_at;
	struct chroma_collection *collection; /* a counted reference, for KIND_COLLECTION */
	UT_hash_handle hh;
};

/* These give NULL if there is none. */
struct tree_node *tree_find(struct chroma_store *store, struct address address);
struct tree_node *tree_first(struct chroma_store *store, struct entry_range range, bool from_end);

/* The address is free. It takes the inode number in `attrs` unless that is 0 or taken. */
int tree_add(struct chroma_store *store, struct address address, enum kind kind, struct attrs attrs,
	     struct tree_node **out, struct error *err);
/* The address is free. */
int tree_move(struct chroma_store *store, struct tree_node *node, struct address address,
	      struct error *err);
/* With all that is in it, if it is a tenant, a database or a collection. */
void tree_remove(struct chroma_store *store, struct tree_node *node);

/* Copies out what was asked for, and returns 1; or 0 for NULL. */
int tree_read(const struct tree_node *node, struct entry_parts parts, struct entry *out,
	      struct error *err);
/* Applies an operation on an entry that the server does not have, or on any one's attributes. */
int tree_apply(struct chroma_store *store, struct operation *operation, struct error *err);
