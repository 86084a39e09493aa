/*
 * The habits of editors, and of sed -i, mv and the like. They replace a file through other names,
 * and leave the vectors of the old text in a record whose text they have changed. These rules apply
 * to whatever is written through a mount, and to nothing else.
 */
#pragma once

#include "store/files/places.h"

/* A draft_reviewer: drops vectors that were made for another text than the draft's. */
int edits_review(struct collection *collection, struct draft *draft, struct record *previous,
		 struct error *err);
/* Call it before a record is removed or renamed, so that edits_review still knows its vectors. */
int edits_remember(struct collection *collection, struct span id, struct error *err);

/* As records_get, for the record that an editor makes by adding "~" to the name of this id. */
int edits_get_backup(struct collection *collection, struct span id, unsigned parts,
		     struct stored_record *out, struct error *err);
/*
 * An editor renames `f` to `f~`, and then makes `f` again. A shortened name does not tell the id
 * that it had, so this takes it from the log, if that still has it.
 */
int edits_recall_id(const struct place *place, struct resolved_file *file, struct error *err);
/* Tells a remote store which records edits_review will ask for, to look at these drafts. */
int edits_expect_reviews(struct collection *collection, const struct draft *drafts, size_t count,
			 struct error *err);
