#include "store/local/apply.h"

#include "store/local/upkeep/purge.h"
#include "store/local/write/entry_writes.h"
#include "store/local/write/record_writes.h"

static const struct {
	int (*run)(struct txn *txn, struct operation *operation, struct error *err);
	bool grows; /* it needs room on the disk */
} kinds[] = {
	[OP_PUT_RECORD] = {write_put_record, true},
	[OP_MOVE_RECORD] = {write_move_record, true},
	[OP_DELETE_RECORD] = {write_delete_record, false},
	[OP_MERGE_METADATA] = {write_merge_metadata, true},
	[OP_REEMBED] = {write_new_vectors, true},
	[OP_SET_RECORD_ATTRS] = {write_record_attrs, false},
	[OP_CONFIGURE] = {write_settings, true},
	[OP_PUT_ENTRY] = {write_put_entry, true},
	[OP_MOVE_ENTRY] = {write_move_entry, true},
	[OP_DELETE_ENTRY] = {write_delete_entry, false},
	[OP_SET_ENTRY_ATTRS] = {write_entry_attrs, false},
	[OP_SET_ENTRY_METADATA] = {write_entry_metadata, true},
	[OP_TOUCH_ENTRY] = {write_touch_entry, false},
};

static enum txn_purpose purpose_of(const struct write_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		const struct operation *operation = &batch->operations[i];
		/* A delete gives its derived folders entries, and must work on a full disk. */
		bool keeps_folder =
			operation->kind == OP_PUT_ENTRY && operation->attrs.ino & INO_DERIVED;

		if (kinds[operation->kind].grows && !keeps_folder)
			return TXN_GROW;
	}
	return TXN_SHRINK;
}

static int run_operation(struct txn *txn, struct operation *operation, struct error *err)
{
	struct txn_collection *pending;
	int rc = 0;

	if (operation->collection)
		rc = txn_join(txn, local_collection_of(operation->collection), &pending, err);
	if (rc == 0)
		rc = kinds[operation->kind].run(txn, operation, err);
	if (rc != -EAGAIN || !operation->condition.or_skip)
		return rc;
	operation->outcome = OUTCOME_SKIPPED;
	return 0;
}

/* Of an operation that has run. Modes, owners and times are not content. */
static bool erases_nothing(const struct operation *operation)
{
	return operation->kind == OP_SET_RECORD_ATTRS || operation->kind == OP_TOUCH_ENTRY ||
	       (operation->kind == OP_PUT_RECORD && operation->outcome == OUTCOME_ADDED);
}

static int apply_once(struct local_store *store, struct write_batch *batch,
		      enum txn_purpose purpose, struct error *err)
{
	CLEANUP(txn_finish) struct txn txn = {0};
	struct local_collection *first =
		batch->count ? local_collection_of(batch->operations[0].collection) : NULL;
	int rc = first && first->store == store ? txn_begin_in_turn(&txn, first, purpose, err)
						: txn_begin(&txn, store, purpose, err);

	batch->failed_at = batch->count;
	txn.erases_nothing = true;
	for (size_t i = 0; rc == 0 && i < batch->count; i++) {
		rc = run_operation(&txn, &batch->operations[i], err);
		if (rc < 0)
			batch->failed_at = i;
		txn.erases_nothing &= erases_nothing(&batch->operations[i]);
	}
	return rc < 0 ? rc : txn_commit(&txn, err);
}

/* On a full disk, the log of a collection that is being removed may fit only in steps. */
static void purge_logs_to_remove(struct local_store *store, const struct write_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		CLEANUP(local_collection_release_pointer)
		struct local_collection *collection = NULL;
		const struct operation *operation = &batch->operations[i];
		struct error ignored;

		if (operation->kind == OP_DELETE_ENTRY &&
		    local_collection_open(store, operation->address.ino, &collection, &ignored) ==
			    0)
			log_purge(collection, &ignored);
	}
}

int local_apply(struct store *store, struct write_batch *batch, struct error *err)
{
	enum txn_purpose purpose = purpose_of(batch);
	int rc = apply_once(local_store_of(store), batch, purpose, err);

	/* The rollback has given up the reserve, so there may be room now. */
	if (rc != -ENOSPC || purpose != TXN_SHRINK)
		return rc;
	purge_logs_to_remove(local_store_of(store), batch);
	return apply_once(local_store_of(store), batch, purpose, err);
}
