/*
 * Ids as paths in documents/. A document's path is its id, with no escapes, provided that each part
 * can be a name, that none of the folders on the way is itself a document, and that the first name
 * is not taken by a document of the other sort. That other sort is every document which fails these
 * tests: it is shown at the top, under its escaped name as in records/.
 */
#pragma once

#include "store/files.h"

/* Whether a name on the path starts with a dot, so that no record can be there. */
bool path_is_scratch(const char *path);
/* Checks the length, and the last name. */
int path_check(const char *path, struct error *err);
/*
 * Sets `id` to that of the document which is shown at the path, or else to the one that a new
 * document there would get. The path is neither a shortened name nor a scratch file's.
 */
int path_to_id(struct collection *collection, const char *path, struct buffer *id,
	       struct error *err);

/* Returns 0 to go on. The path lasts for the call, and `ino` is 0 for a document. */
typedef int (*path_visitor)(void *context, const char *path, uint64_t ino, struct error *err);

/*
 * Visits the folders, scratch files and documents anywhere below a folder ("" for the top). Returns
 * what the first visit returned that was not 0.
 */
int folder_walk(const struct place *folder, path_visitor visit, void *context, struct error *err);

/*
 * The two halves of a walk below `prefix`, which is empty or ends in a slash. A shallow one may
 * leave out all but the first of each subfolder. The records that are passed, with or without text,
 * are counted in *records_seen, unless that is NULL.
 */
typedef int document_visitor(void *context, struct span id, const char *path, struct error *err);
int documents_walk(struct collection *collection, struct span prefix, bool is_shallow,
		   document_visitor *visit, void *context, uint64_t *records_seen,
		   struct error *err);
int entries_walk(const struct place *folder, struct span prefix, bool is_shallow,
		 path_visitor visit, void *context, struct error *err);

/* 1 if there is a document with this id, and it is shown under its escaped name; 0 if not. */
int document_is_escaped(struct collection *collection, struct span id, struct error *err);

/* 1 if anything lies below the folder, and 0 if not. */
int folder_has_content(const struct place *folder, struct error *err);

/*
 * As records_get, for a name in records/. It sets `id` even if there is no such record, unless the
 * name is then a shortened one.
 */
int record_get_by_name(struct collection *collection, const char *name, unsigned parts,
		       struct stored_record *out, struct buffer *id, struct error *err);
