/*
 * Giving a place new content, which a write and the rename of a scratch file both do. It has two
 * steps, since embedding must not hold up other writers.
 */
#pragma once

#include "store/files/places.h"
#include "store/local/write/record_changes.h"

/* Starts as {0}. The spans are borrowed. */
struct content {
	struct span bytes;
	struct span metadata; /* if present, replaces a document's or a scratch file's */
	/* From a scratch file, whose "id" yields to that of a record it replaces. */
	bool is_renamed;
	struct draft draft; /* for a record or a document, once prepared */
};

void content_finish(struct content *content);

/* Parses and embeds, with no lock held. */
int content_prepare(struct content *content, const struct place *place, const struct cancel *cancel,
		    struct error *err);
/*
 * Stores it at `file`, just resolved in the transaction, under the inode number, owner, mode and
 * mtime in `attrs`, and fills in the rest of those.
 */
int content_store(struct content *content, struct txn *txn, struct txn_collection *pending,
		  const struct place *place, const struct resolved_file *file, struct attrs *attrs,
		  struct error *err);
