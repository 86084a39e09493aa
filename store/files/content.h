/*
 * Giving a place new content, which a write and the rename of a scratch file both do. It has two
 * steps, so that a batch can be made again without embedding again.
 */
#pragma once

#include "store/files/places.h"

/* Starts as {0}. The spans are borrowed. */
struct content {
	struct span bytes;
	struct span metadata; /* if present, replaces a document's or a scratch file's */
	/* From a scratch file, whose "id" yields to that of a record it replaces. */
	bool is_renamed;
	enum kind kind;		  /* of file that it makes, once prepared */
	struct draft draft;	  /* for a record or a document, once prepared */
	bool may_change_embedder; /* for settings, once prepared */
};

void content_finish(struct content *content);

/* Parses and embeds. */
int content_prepare(struct content *content, const struct place *place, const struct cancel *cancel,
		    struct error *err);
/*
 * Adds the operation that stores it, and returns its index. `attrs` and `which` are as in struct
 * operation. Unless `may_replace`, there must be no file at the place.
 */
int content_add_to_batch(struct content *content, const struct place *place,
			 const struct attrs *attrs, unsigned which, bool may_replace,
			 struct write_batch *batch, struct error *err);
