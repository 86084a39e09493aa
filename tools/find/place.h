/* Where to search: a collection, and the part of it that a path stands for. */
#pragma once

#include "index/base/bytes.h"

/* Starts as PLACE_NONE. */
struct place {
	int collection;
	struct buffer collection_path;
	struct buffer
		folder;	  /* the synced folder that the path is in; absent for a path in a mount */
	struct buffer id; /* of the one file, or the start of every id: "" or one that ends in / */
	struct buffer encoding; /* as sync was given it, or absent */
	bool is_file, is_in_documents;
};

#define PLACE_NONE ((struct place){.collection = -1})

/*
 * Takes a path in or below a synced folder or a collection, and mounts the user's own store if need
 * be. ENXIO for any other path. The caller finishes the place, after a failure too.
 */
int place_open(const char *path, struct place *place, struct error *err);
bool place_holds(const struct place *place, struct span id);
void place_finish(struct place *place);
