/* Keeps the tree's tenants, databases and collections in step with the server's. */
#pragma once

#include "store/remote/chroma/tree.h"

/* A directory of the tree, copied so that it can be used without the lock. Starts as {0}. */
struct directory {
	struct entry entry;
	struct buffer name;	     /* in the tree */
	struct buffer children_path; /* in the API */
	uint64_t changes;	     /* the store's, when it was copied */
};

/* ENOENT if the tree does not have it. */
int directory_copy(struct chroma_store *store, uint64_t ino, struct directory *out,
		   struct error *err);
void directory_finish(struct directory *directory);

/* Asks the server about one name in the root, a tenant or a database, or about all of them. */
int catalogue_check(struct chroma_store *store, uint64_t parent, struct span name,
		    struct error *err);
int catalogue_list(struct chroma_store *store, uint64_t parent, struct error *err);
/* The same for a directory that the tree has. ENOENT if the server does not. */
int catalogue_check_ino(struct chroma_store *store, uint64_t ino, struct error *err);
/*
 * Puts what the server describes into the tree, with `attrs` if it is new there. Hold the lock.
 * `parent` may have been removed meanwhile, and then nothing is put.
 */
int catalogue_note(struct chroma_store *store, const struct directory *parent, json_t *description,
		   struct attrs attrs, double asked_at, struct error *err);
/* Brings config.json up to date with the collection's settings. Hold the lock. */
int catalogue_show_settings(struct chroma_collection *collection, struct error *err);

/* Operations of struct backend. */
int chroma_get_entry(struct store *base, struct address address, struct entry_parts parts,
		     struct entry *out, struct error *err);
int chroma_first_entry(struct store *base, struct entry_range range, bool from_end,
		       struct entry *out, struct buffer *name, struct error *err);
int chroma_describe_settings(struct collection *base, struct collection_info *out,
			     struct error *err);
int chroma_describe(struct collection *base, struct collection_info *out, struct error *err);
