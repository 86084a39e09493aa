/* Deciding which drafts need embedding, and embedding them. None of this holds a lock for long. */
#pragma once

#include "index/embed/embed.h"
#include "store/local/write/record_changes.h"

/*
 * The collection's embedder and its name. With `for_write`, a collection that has neither an
 * embedder nor a vector gets the mount's default. Otherwise ENODATA.
 */
int collection_embedder(struct collection *collection, bool for_write,
			char name[EMBEDDER_NAME_SIZE], struct embedder **out, struct error *err);

/*
 * Makes drafts, which have their ids, ready for draft_put. It embeds those that have no vectors
 * and those that are edits, together, and reuses the vectors of passages that have not changed.
 * *ready is how many, from the first, are ready even if it fails.
 */
int drafts_prepare(struct collection *collection, struct draft *drafts, size_t count, size_t *ready,
		   const struct cancel *cancel, struct error *err);
