/*
 * What a name in a collection means, and what is there.
 *
 * Nothing is locked between resolving a name and changing what it names. A change carries what it
 * relied on as preconditions, and starts again if one of them no longer holds.
 */
#pragma once

#include "store/files.h"

/* Starts as {0}. */
struct resolved_file {
	bool exists;
	enum kind kind;	    /* what is there, or else what a file written there would be */
	struct attrs attrs; /* as the place shows them */
	struct buffer id;   /* of a record or document; absent if its name alone cannot tell */
	struct stored_record stored; /* for a document, it exists also if it has no text */
	bool derived;  /* a folder that has no entry, and exists through what it holds */
	bool is_alias; /* see file_is_alias */
};

void resolved_file_finish(struct resolved_file *file);

/*
 * Replaces what `file` held, and reads these parts of its record. It succeeds if nothing is there
 * too, but not for a name that nothing could have.
 */
int place_resolve(const struct place *place, unsigned parts, struct resolved_file *file,
		  struct error *err);
/* ENOENT unless something is there. Unlike place_resolve, it follows an alias. */
int place_find(const struct place *place, unsigned parts, struct resolved_file *file,
	       struct error *err);
/* For the name of a new file. A shortened one takes its id from `content`, which may be absent. */
int place_require_id(const struct place *place, struct span content, struct resolved_file *file,
		     struct error *err);

/* Whether a folder could have this name and place. */
int folder_check_name(const struct place *place, struct error *err);

/* Where the place's entry is, or would be. */
struct address place_address(const struct place *place);
/* Reads parts of the entry that was found there. EAGAIN if it has gone since. */
int place_read_entry(const struct place *place, struct entry_parts parts, struct attrs *attrs,
		     struct error *err);

/* The rest add operations to a batch. */

/* Moves the time of the directory that the place is in; "" in records/ is in records/ itself. */
void place_touch_parent(struct write_batch *batch, const struct place *place);
/* Gives a derived folder an entry, and the parents of a place theirs, so that they outlast it. */
void place_keep_folder(struct write_batch *batch, const struct place *place,
		       const struct resolved_file *folder);
int place_keep_parents(struct write_batch *batch, const struct place *place, struct error *err);

static inline bool kind_is_record(enum kind kind)
{
	return kind == KIND_RECORD || kind == KIND_DOCUMENT;
}

static inline struct store *place_store(const struct place *place)
{
	return collection_store(place->collection);
}
