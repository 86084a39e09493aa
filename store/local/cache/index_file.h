/*
 * STORE/UUID/index: the graph, which version of which record each of its owners was, and the log
 * position that it covers. It holds no vector, text or id. docs/format.md has the layout.
 *
 * Versions are the numbers of log entries and are never reused, so a file from any earlier moment
 * is good: the versions that it lacks are the log's later entries, purged or not, and those that
 * have gone since are taken out.
 */
#pragma once

#include "store/local/cache/cache.h"

/*
 * Sets the index and the unfilled rows of a new cache. Returns 0 with nothing set if there is no
 * file, or one for other settings, and fails with nothing set if it is damaged or is ahead of
 * `position`, the collection's.
 */
int index_file_load(struct local_collection *collection, uint64_t position,
		    struct search_cache *cache, struct error *err);
/* The same from bytes in memory. */
int index_file_parse(struct span file, const char *uuid, uint64_t position,
		     struct search_cache *cache, struct error *err);

/* Saves a full cache, unless the file is up to date or the store is read-only. */
int index_file_save(struct local_collection *collection, struct error *err);
/* Removes the file and its folder. */
void index_file_remove(struct local_collection *collection);
uint64_t index_file_size(const struct local_collection *collection);

/* Gives another store's folder the file as it is now, if there is one. */
void index_file_link(const struct local_collection *collection, const char *dir);
/*
 * For the start: removes the files that are newer than a restored database. Later they could not
 * be told apart, as new records take the versions that they have.
 */
int index_files_remove_ahead(struct local_store *store, struct error *err);
/* Removes unfinished files, and the folders of collections that are gone. Counts the latter. */
int index_files_sweep(struct local_store *store, bool dry_run, struct error *err);
