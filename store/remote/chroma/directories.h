/* Making, renaming and removing directories on the server, and changing a collection's settings. */
#pragma once

#include "store/remote/chroma/state.h"

/* `settings` is the JSON of a new collection's, or absent. */
int server_make_directory(struct chroma_store *store, struct operation *operation,
			  struct span settings, struct error *err);
int server_move_directory(struct chroma_store *store, struct operation *operation,
			  struct error *err);
int server_remove_directory(struct chroma_store *store, uint64_t ino, bool with_records,
			    struct error *err);
/* Merges JSON into the settings. */
int server_configure(struct chroma_collection *collection, struct span json,
		     bool may_change_embedder, struct error *err);
