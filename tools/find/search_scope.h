/* Where to search: a collection, and the part of it that a path stands for. */
#pragma once

#include "index/base/bytes.h"

/* Starts as SEARCH_SCOPE_NONE. */
struct search_scope {
	int collection;
	struct buffer collection_path;
	struct buffer
		folder;	  /* the synced folder that the path is in; absent for a path in a mount */
	struct buffer id; /* of the one file, or the start of every id: "" or one that ends in / */
	struct buffer encoding; /* as sync was given it, or absent */
	bool is_file, is_in_documents;
};

#define SEARCH_SCOPE_NONE ((struct search_scope){.collection = -1})

/*
 * Takes a path in or below a synced folder or a collection, and mounts the user's own store if need
 * be. ENXIO for any other path. The caller finishes the scope, after a failure too.
 */
int search_scope_open(const char *path, struct search_scope *scope, struct error *err);
bool search_scope_holds(const struct search_scope *scope, struct span id);
void search_scope_finish(struct search_scope *scope);
