/* What a name in a collection means, and what is there. */
#pragma once

#include "store/local/sql/entries.h"
#include "store/local/write/txn.h"

/* Starts as {0}. */
struct resolved_file {
	bool exists;
	enum kind kind;	    /* what is there, or else what a file written there would be */
	struct attrs attrs; /* as the place shows them */
	struct buffer id;   /* of a record or document; absent if its name alone cannot tell */
	bool has_record;    /* for a document, also if its record has no text */
	struct record_row stored; /* if has_record */
	bool derived;		  /* a folder that has no entry, and exists through what it holds */
	bool is_alias;		  /* see file_is_alias */
};

void resolved_file_finish(struct resolved_file *file);

/* Succeeds if nothing is there too, but not for a name that nothing could have. */
int place_resolve(struct db *db, const struct place *place, struct resolved_file *file,
		  struct error *err);
/* ENOENT unless something is there. Unlike place_resolve, it follows an alias. */
int place_find(struct db *db, const struct place *place, struct resolved_file *file,
	       struct error *err);
/*
 * An editor renames `f` to `f~`, and then makes `f` again. A shortened name does not tell the id
 * that it had, so this takes it from the log, if that still has it.
 */
int place_recall_id(struct db *db, const struct place *place, struct resolved_file *file,
		    struct error *err);
/* For the name of a new file. A shortened one takes its id from `content`, which may be absent. */
int place_require_id(const struct place *place, struct span content, struct resolved_file *file,
		     struct error *err);

/* Whether a folder could have this name and place. */
int folder_check_name(const struct place *place, struct error *err);

/* Where the place's entry is, or would be. */
struct address place_address(const struct place *place);
/* Moves the time of the directory that the place is in; "" in records/ is in records/ itself. */
int place_touch_parent(struct txn *txn, const struct place *place, struct error *err);
/* Gives a derived folder an entry, and the parents of a place theirs, so that they outlast it. */
int place_keep_folder(struct txn *txn, const struct place *place, struct resolved_file *folder,
		      struct error *err);
int place_keep_parents(struct txn *txn, const struct place *place, struct error *err);

static inline bool kind_is_record(enum kind kind)
{
	return kind == KIND_RECORD || kind == KIND_DOCUMENT;
}
