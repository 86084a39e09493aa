/*
 * Ids as paths in documents/. The first name of a path is escaped as in records/, so that a file
 * there can stand for any id; the names below it stand for themselves. An id is shown as a path
 * if each of its parts can be a name, and none of the folders on the way is itself a document.
 */
#pragma once

#include "store/sql/db.h"

/* Sets `id`. The path is not a shortened name; a folder's ends in a slash. */
int path_to_id(const char *path, struct buffer *id, struct error *err);

/* Returns 0 to go on. The path lasts for the call, and `ino` is 0 for a document. */
typedef int (*path_visitor)(void *context, const char *path, uint64_t ino, struct error *err);

/* How far a walk has come. Starts as {0}. */
struct walk {
	struct buffer last_id;
	bool entries_done;
};

/*
 * Visits the folders, scratch files and documents anywhere below a folder ("" for the top), a few
 * thousand at most. Returns 1 if there is more, or if a visit returned 1, which ends the walk.
 */
int folder_walk(struct db *db, uint64_t collection, const char *folder, struct walk *walk,
		path_visitor visit, void *context, struct error *err);
void walk_finish(struct walk *walk);

/* 1 if anything lies below the folder, and 0 if not. */
int folder_has_content(struct db *db, uint64_t collection, const char *folder, struct error *err);
