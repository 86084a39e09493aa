/* A record on its way in: embedded if need be, checked, measured, and then put in a transaction. */
#pragma once

#include "store/local/write/txn.h"

/* Starts as {0}. */
struct draft {
	struct record record;
	struct digest *digests;		   /* one a vector, or NULL */
	char embedder[EMBEDDER_NAME_SIZE]; /* of its vectors; empty if they came with it */
	bool was_embedded;		   /* by vecfs, now or when it was first stored */
	uint64_t size;			   /* of its file in records/ */
};

void draft_finish(struct draft *draft);

/* Makes a draft of all of a stored record. */
int draft_load(struct draft *draft, struct db *db, const struct record_row *stored,
	       struct error *err);
/* Checks the limits and sets the size. Call it again after any change. */
int draft_measure(struct draft *draft, struct error *err);
/* EINVAL if the collection, as it stands, cannot take the draft's vectors. */
int draft_check_fit(const struct txn_collection *pending, const struct draft *draft,
		    struct error *err);

/*
 * Stores a measured draft in place of `old`, which may be NULL, under the inode number, owner,
 * mode and mtime in `attrs`, and fills in the rest of those. If it equals the old record, nothing
 * is logged, and only the attributes change.
 */
int draft_put(struct txn *txn, struct txn_collection *pending, const struct draft *draft,
	      const struct record_row *old, struct attrs *attrs, struct error *err);
/* Whether the record is there already, exactly: 1 or 0. */
int draft_is_stored(struct db *db, const struct draft *draft, const struct record_row *old,
		    struct error *err);

int stored_remove(struct txn *txn, struct txn_collection *pending, const struct record_row *stored,
		  struct error *err);
/* Sets the attributes named by `which`, and fills in the result. */
int stored_set_attrs(struct txn *txn, struct collection *collection, struct span id,
		     struct record_row *stored, unsigned which, struct attrs *attrs,
		     struct error *err);

bool records_share_vectors(const struct record *a, const struct record *b);
