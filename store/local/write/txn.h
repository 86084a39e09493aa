/*
 * A transaction: changes to the tables, with their log entries, that commit together. What is
 * kept in memory follows at the commit, and is untouched if there is none.
 */
#pragma once

#include "store/local/cache/follow.h"
#include "store/local/sql/log.h"
#include "store/local/sql/records.h"
#include "store/local/state/state.h"

/* A collection as it will be once the transaction commits. */
struct txn_collection {
	struct txn_collection *next;
	struct local_collection *collection;
	struct collection_counts counts;
	const struct settings *settings; /* the collection's, or `changed` */
	struct settings changed;
	uint64_t settings_ino;
	bool removed, reembedded, wakes_indexer;
};

/* Starts as {0}. */
struct txn {
	struct local_store *store;
	struct db *db;
	struct local_collection *turn; /* whose turn it holds, if any */
	struct txn_collection *collections;
	struct record_change *changes, **last_change;
	struct local_collection *created; /* one that it makes, which the commit registers */
	bool names_changed;		  /* it has added or removed a name */
	bool erases_nothing; /* set by a maker who knows that it removes and replaces no content */
};

enum txn_purpose {
	TXN_GROW,
	TXN_SHRINK, /* allowed on a full disk, where after ENOSPC it is worth one more try */
};

int txn_begin(struct txn *txn, struct local_store *store, enum txn_purpose purpose,
	      struct error *err);
/* Waits for the collection's turn, and then begins a transaction in its store. */
int txn_begin_in_turn(struct txn *txn, struct local_collection *collection,
		      enum txn_purpose purpose, struct error *err);
/* The same, and joins the collection to it. */
int txn_begin_in(struct txn *txn, struct local_collection *collection, enum txn_purpose purpose,
		 struct txn_collection **out, struct error *err);
/* Ends the transaction, whether it succeeds or not. */
int txn_commit(struct txn *txn, struct error *err);
/* Rolls back unless committed. */
void txn_finish(struct txn *txn);

/* Lets the transaction change a collection. ENOENT if that is gone. The result lasts as long as the
 * transaction. */
int txn_join(struct txn *txn, struct local_collection *collection, struct txn_collection **out,
	     struct error *err);
/* A new change with its collection set, or NULL. */
struct record_change *txn_add_change(struct txn *txn, struct local_collection *collection);

/* Settings that may be changed, to be stored by txn_save_settings. NULL if memory is short. */
struct settings *txn_edit_settings(struct txn_collection *pending);
/* Stores config.json with these attributes, or if NULL with its own and the present time. */
int txn_save_settings(struct txn *txn, struct txn_collection *pending, struct attrs *attrs,
		      struct error *err);

/* Appends an entry, whose number is then pending->counts.log_last. */
int txn_log(struct txn *txn, struct txn_collection *pending, enum log_op op, struct span id,
	    struct error *err);

/*
 * For something new in a collection: replaces *ino with a fresh number if it is 0 or taken. It can
 * be taken if it comes from an open file that was renamed meanwhile.
 */
int txn_claim_ino(struct txn *txn, uint64_t collection, uint64_t *ino, struct error *err);
