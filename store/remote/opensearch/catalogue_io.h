/* Reading and writing catalogues and blobs. A catalogue's owner is STORE_ROOT or a collection. */
#pragma once

#include "store/remote/opensearch/catalogue.h"

/* The tree if `collection` is NULL. ENOENT if it is gone. Release it afterwards. */
int catalogue_get(struct cluster_store *store, struct cluster_collection *collection,
		  bool may_be_cached, struct catalogue **out, struct error *err);
/* Writes a changed copy. Returns 1, or 0 if another writer came first. */
int catalogue_save(struct cluster_store *store, uint64_t owner, struct catalogue *copy,
		   struct error *err);
/* These two leave an unused document behind if they fail. */
void catalogue_delete(struct cluster_store *store, uint64_t owner);
void blob_delete(struct cluster_store *store, uint64_t blob);
int blob_create(struct cluster_store *store, struct span data, uint64_t *blob, struct error *err);

/* Makes the catalogues' index and the tree, unless they exist. */
int tree_open(struct cluster_store *store, struct error *err);

/* The collection lasts as long as the store. Returns 1, or 0 if there is none. */
int collection_find(struct cluster_store *store, uint64_t ino, struct cluster_collection **out,
		    struct error *err);

int cluster_get_entry(struct store *base, struct address address, struct entry_parts parts,
		      struct entry *out, struct error *err);
int cluster_first_entry(struct store *store, struct entry_range range, bool from_end,
			struct entry *out, struct buffer *name, struct error *err);
