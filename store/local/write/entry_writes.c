#include "store/local/write/entry_writes.h"

#include "store/local/sql/entries.h"

#include <uuid/uuid.h>

/* Checks the precondition. Returns 1 if there is an entry at the address, and 0 if not. */
static int find_target(struct txn *txn, struct address address,
		       const struct precondition *condition, struct entry *entry, struct error *err)
{
	int rc = entry_find(txn->db, address, entry, err);

	if (rc >= 0 && !precondition_holds(condition, rc ? &entry->attrs : NULL, 0))
		return fail_precondition(err);
	return rc;
}

/* The same for an operation that needs the entry to exist. It returns 0 if it does. */
static int find_existing(struct txn *txn, struct address address,
			 const struct precondition *condition, struct entry *entry,
			 struct error *err)
{
	int rc = find_target(txn, address, condition, entry, err);

	if (rc == 0)
		return fail_precondition(err);
	return rc < 0 ? rc : 0;
}

/* Nothing may be put into a directory that was removed meanwhile. */
static int check_parent(struct txn *txn, const struct operation *operation, struct error *err)
{
	struct entry parent;

	/* A collection that has joined the transaction is known to be there. */
	if (operation->collection)
		return 0;
	return find_existing(txn, (struct address){.ino = operation->address.parent},
			     &(struct precondition){0}, &parent, err);
}

int write_settings(struct txn *txn, struct operation *operation, struct error *err)
{
	struct local_collection *collection = local_collection_of(operation->collection);
	struct address address = {collection->base.ino, AREA_HOME, .name = span_of(SETTINGS_NAME)};
	struct txn_collection *pending;
	struct entry entry;
	int rc = txn_join(txn, collection, &pending, err);

	if (rc == 0)
		rc = find_existing(txn, address, &operation->condition, &entry, err);
	if (rc < 0)
		return rc;

	struct settings *settings = txn_edit_settings(pending);
	rc = settings ? settings_apply(settings, operation->data, err) : error_nomem(err);
	if (rc == 0)
		rc = settings_check_change(settings, &collection->settings, pending->counts.records,
					   pending->counts.vectors, operation->may_change_embedder,
					   err);
	if (rc < 0)
		return rc;
	attrs_change(&entry.attrs, operation->which, &operation->attrs);
	operation->attrs = entry.attrs;
	operation->outcome = OUTCOME_CHANGED;
	return txn_save_settings(txn, pending, &operation->attrs, err);
}

static int create_collection(struct txn *txn, uint64_t ino, struct error *err)
{
	struct collection_row row = {.ino = ino};
	uuid_t uuid;

	assert(!txn->created);
	uuid_generate_random(uuid);
	uuid_unparse_lower(uuid, row.uuid);

	int rc = collection_row_put(txn->db, &row, err);
	return rc < 0 ? rc : collection_create(txn->store, ino, row.uuid, &txn->created, err);
}

static int prepare_new_entry(struct txn *txn, struct operation *operation, struct error *err)
{
	int rc = check_parent(txn, operation, err);

	if (rc == 0)
		rc = txn_claim_ino(txn, operation->address.parent, &operation->attrs.ino, err);
	if (rc < 0)
		return rc;
	txn->names_changed = true;
	if (operation->entry_kind == KIND_COLLECTION)
		return create_collection(txn, operation->attrs.ino, err);
	if (operation->entry_kind != KIND_SETTINGS)
		return 0;
	assert(txn->created && txn->created->base.ino == operation->address.parent);
	return settings_apply(&txn->created->settings, operation->data, err);
}

int write_put_entry(struct txn *txn, struct operation *operation, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer kept = {0};
	struct attrs *attrs = &operation->attrs;
	struct entry old;
	int exists = find_target(txn, operation->address, &operation->condition, &old, err);
	int rc = exists;

	if (exists == 0) {
		rc = prepare_new_entry(txn, operation, err);
	} else if (exists > 0 && old.kind != operation->entry_kind) {
		rc = fail_precondition(err);
	} else if (exists > 0) {
		rc = entry_read(txn->db, old.attrs.ino, NULL, &kept, err);
		attrs_change(&old.attrs, operation->which, attrs);
		*attrs = old.attrs;
	}
	if (rc < 0)
		return rc;
	attrs->size = operation->data.size;
	if (operation->entry_kind == KIND_SCRATCH)
		attrs->ctime = time_now();
	operation->outcome = exists ? OUTCOME_CHANGED : OUTCOME_ADDED;
	engine_keep_room_for(txn->store->engine, attrs->size);
	return entry_put(txn->db, operation->address, operation->entry_kind, attrs, operation->data,
			 operation->metadata.data ? operation->metadata : buffer_span(&kept), err);
}

static int remove_collection(struct txn *txn, uint64_t ino, bool with_records, struct error *err)
{
	CLEANUP(local_collection_release_pointer) struct local_collection *collection = NULL;
	struct txn_collection *pending;
	int rc = local_collection_open(txn->store, ino, &collection, err);

	if (rc < 0)
		return rc;
	rc = txn_join(txn, collection, &pending, err);
	if (rc == 0 && with_records)
		rc = record_delete_all(txn->db, ino, err);
	if (rc < 0)
		return rc;
	if (with_records)
		pending->counts.records = pending->counts.vectors = pending->counts.bytes = 0;
	if (pending->counts.records)
		return error_set(err, ENOTEMPTY,
				 "the collection has %llu records; remove it with rm -r",
				 (unsigned long long)pending->counts.records);
	pending->removed = true;
	return collection_row_delete(txn->db, ino, err);
}

static int remove_entry(struct txn *txn, const struct entry *entry, bool with_records,
			struct error *err)
{
	struct entry_range inside = {.after = {.parent = entry->attrs.ino, .name = span_of("")}};
	struct entry child;
	int rc = 0;

	if (entry->kind == KIND_COLLECTION)
		rc = remove_collection(txn, entry->attrs.ino, with_records, err);
	else if (entry->kind < KIND_COLLECTION)
		rc = entry_first(txn->db, inside, false, &child, NULL, err);
	if (rc > 0)
		return error_set(err, ENOTEMPTY, "the directory is not empty");
	txn->names_changed = true;
	return rc < 0 ? rc : entry_delete(txn->db, entry->attrs.ino, err);
}

int write_move_entry(struct txn *txn, struct operation *operation, struct error *err)
{
	uint64_t ino = operation->source.ino;
	struct entry source;
	struct entry target;
	int rc = find_existing(txn, (struct address){.ino = ino}, &operation->source.condition,
			       &source, err);

	if (rc == 0 && operation->source.collection)
		rc = collection_check_present(local_collection_of(operation->source.collection),
					      err);
	if (rc == 0)
		rc = check_parent(txn, operation, err);
	if (rc < 0)
		return rc;
	rc = find_target(txn, operation->address, &operation->condition, &target, err);
	if (rc > 0 && target.attrs.ino == ino) {
		operation->outcome = OUTCOME_SAME;
		return 0;
	}
	if (rc > 0)
		rc = remove_entry(txn, &target, false, err);
	if (rc < 0)
		return rc;
	txn->names_changed = true;
	operation->outcome = OUTCOME_CHANGED;
	/* A derived number belongs to its path, so it stays behind. */
	return entry_move(txn->db, ino, operation->address,
			  ino & INO_DERIVED ? txn->store->base.next_ino++ : ino, err);
}

int write_delete_entry(struct txn *txn, struct operation *operation, struct error *err)
{
	struct entry entry;
	int rc = find_existing(txn, operation->address, &operation->condition, &entry, err);

	operation->outcome = OUTCOME_CHANGED;
	return rc < 0 ? rc : remove_entry(txn, &entry, operation->with_records, err);
}

int write_entry_attrs(struct txn *txn, struct operation *operation, struct error *err)
{
	struct entry entry;
	int rc = find_existing(txn, operation->address, &operation->condition, &entry, err);

	if (rc < 0)
		return rc;

	bool changed = attrs_change(&entry.attrs, operation->which, &operation->attrs);
	operation->attrs = entry.attrs;
	operation->outcome = changed ? OUTCOME_CHANGED : OUTCOME_SAME;
	return changed ? entry_save_attrs(txn->db, &entry.attrs, err) : 0;
}

int write_entry_metadata(struct txn *txn, struct operation *operation, struct error *err)
{
	struct entry entry;
	int rc = find_existing(txn, operation->address, &operation->condition, &entry, err);

	if (rc < 0)
		return rc;
	/* This is how IF_UNCHANGED can tell. */
	entry.attrs.ctime = time_now();
	operation->attrs = entry.attrs;
	operation->outcome = OUTCOME_CHANGED;
	rc = entry_save_attrs(txn->db, &entry.attrs, err);
	return rc < 0 ? rc
		      : entry_save_metadata(txn->db, entry.attrs.ino, operation->metadata, err);
}

int write_touch_entry(struct txn *txn, struct operation *operation, struct error *err)
{
	struct entry directory;
	int rc = txn->names_changed ? entry_find(txn->db, operation->address, &directory, err) : 0;

	operation->outcome = rc > 0 ? OUTCOME_CHANGED : OUTCOME_SKIPPED;
	return rc <= 0 ? rc : entry_touch(txn->db, &directory, err);
}
