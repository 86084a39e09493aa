#include "store/local/write/record_writes.h"

#include "store/format/json/limits.h"
#include "store/format/metadata.h"

#include <stdio.h>

/* The first record sets the dimension, and the first that is embedded sets the embedder. */
static int adopt_dimension_and_embedder(struct txn *txn, struct txn_collection *pending,
					const struct draft *draft, struct error *err)
{
	bool sets_dimension = draft->record.vector_count && !pending->settings->dimension;
	bool sets_embedder = draft->embedder[0] && !pending->settings->embedder[0];

	if (!sets_dimension && !sets_embedder)
		return 0;

	struct settings *settings = txn_edit_settings(pending);
	if (!settings)
		return error_nomem(err);
	if (sets_dimension)
		settings->dimension = draft->record.dimension;
	if (sets_embedder)
		snprintf(settings->embedder, sizeof(settings->embedder), "%s", draft->embedder);
	return txn_save_settings(txn, pending, NULL, err);
}

/* Returns 1 if the record is stored exactly as the draft has it, and 0 if not. */
static int draft_is_stored(struct db *db, const struct draft *draft, const struct record_row *old,
			   struct error *err)
{
	CLEANUP(record_finish) struct record before = {0};

	if (old->attrs.size != draft->size)
		return 0;

	int rc = record_load(db, old, PART_ALL, &before, NULL, err);
	if (rc < 0)
		return rc == -EIO ? 0 : rc;
	return record_has_same_passages(&before, &draft->record) &&
	       record_has_same_text(&before, &draft->record);
}

static struct record_change *add_change(struct txn *txn, struct local_collection *collection,
					enum change_kind kind, struct span id, uint64_t ino)
{
	struct record_change *change = txn_add_change(txn, collection);

	if (!change)
		return NULL;
	change->kind = kind;
	change->ino = ino;
	buffer_set(&change->id, id);
	return change->id.failed ? NULL : change;
}

/* Takes the old version out of the tables and the counts, and hands its metadata to the change. */
static int remove_version(struct txn *txn, struct txn_collection *pending,
			  const struct record_row *old, struct record *before,
			  struct record_change *change, struct error *err)
{
	change->old_version = old->version;
	change->old_metadata = before->metadata;
	before->metadata = (struct buffer){0};
	pending->counts.records--;
	pending->counts.vectors -= old->vector_count;
	pending->counts.bytes -= old->attrs.size;

	int rc = record_delete(txn->db, old->key, err);
	if (rc < 0 || change->same_vectors)
		return rc;
	return record_delete_vectors(txn->db, old, err);
}

static int insert_version(struct txn *txn, struct txn_collection *pending,
			  const struct draft *draft, const struct record_row *old,
			  const struct attrs *attrs, struct record_change *change,
			  struct error *err)
{
	const struct record *record = &draft->record;
	bool was_embedded = draft->was_embedded || (change->same_vectors && old->fingerprint);
	struct record_row stored = {
		.key = change->same_vectors ? change->key : txn->store->next_key,
		.collection = pending->collection->base.ino,
		.version = pending->counts.log_last,
		.sequence = old ? old->sequence : (int64_t)pending->counts.log_last,
		.fingerprint =
			was_embedded && record->vector_count ? record_fingerprint(record) : 0,
		.attrs = *attrs,
		.dimension = record->vector_count ? record->dimension : 0,
		.vector_count = record->vector_count,
		.has_passages = record->has_passages,
	};

	change->key = stored.key;
	change->version = stored.version;
	pending->counts.records++;
	pending->counts.vectors += record->vector_count;
	pending->counts.bytes += draft->size;
	engine_keep_room_for(txn->store->engine, draft->size);

	int rc = record_insert(txn->db, &stored, record, err);
	if (rc < 0 || change->same_vectors)
		return rc;
	txn->store->next_key += stored.vector_count ? record_row_vector_keys(&stored) : 1;
	return vectors_insert(txn->db, stored.key, record, draft->digests, err);
}

/*
 * Stores a draft in place of `old`, which may be NULL, under the inode number, owner, mode and
 * mtime in `attrs`, and fills in the rest of those. Returns 1 if it equals the old record, in which
 * case nothing is logged, and only the attributes change.
 */
static int put_draft(struct txn *txn, struct txn_collection *pending, const struct draft *draft,
		     const struct record_row *old, struct attrs *attrs, struct error *err)
{
	CLEANUP(record_finish) struct record before = {0};
	struct span id = buffer_span(&draft->record.id);
	int rc = draft_check_fit(draft, pending->settings, pending->counts.vectors, err);

	if (rc >= 0)
		rc = adopt_dimension_and_embedder(txn, pending, draft, err);
	if (rc < 0)
		return rc;
	/* A write mends a damaged record. */
	rc = old ? record_load(txn->db, old, PART_ALL, &before, NULL, err) : 0;
	if (rc < 0 && rc != -EIO)
		return rc;

	struct record_change *change = add_change(
		txn, pending->collection, old ? CHANGE_UPDATED : CHANGE_ADDED, id, attrs->ino);
	if (!change)
		return error_nomem(err);
	/* A record that gains a document gains a name in documents/. */
	txn->names_changed |= !old || (old->document_size < 0 && draft->record.document.data);
	attrs->size = draft->size;
	attrs->ctime = time_now();
	if (old) {
		change->key = old->key;
		change->renumbered = attrs->ino != old->attrs.ino;
		change->was_damaged = rc == -EIO;
		change->same_vectors =
			!change->was_damaged && record_has_same_passages(&before, &draft->record);
		if (change->same_vectors && record_has_same_text(&before, &draft->record)) {
			rc = record_save_attrs(txn->db, old->key, attrs, err);
			return rc < 0 ? rc : 1;
		}
		rc = remove_version(txn, pending, old, &before, change, err);
		if (rc < 0)
			return rc;
	}
	rc = txn_log(txn, pending, old ? LOG_UPDATE : LOG_ADD, id, err);
	if (rc < 0)
		return rc;
	return insert_version(txn, pending, draft, old, attrs, change, err);
}

static int remove_record(struct txn *txn, struct txn_collection *pending,
			 const struct record_row *stored, struct error *err)
{
	CLEANUP(record_finish) struct record before = {0};
	int rc = record_load(txn->db, stored, PART_METADATA, &before, NULL, err);
	bool is_damaged = rc == -EIO;
	struct record_row again;

	/* The id of a damaged row is read without its checksum. */
	if (is_damaged)
		rc = record_after_key(txn->db, stored->key - 1, &again, &before.id, err);
	if (is_damaged && rc >= 0 && (rc == 0 || again.key != stored->key))
		rc = db_damaged(err);
	if (rc < 0)
		return rc;

	struct span id = buffer_span(&before.id);
	struct record_change *change =
		add_change(txn, pending->collection, CHANGE_REMOVED, id, stored->attrs.ino);
	if (!change)
		return error_nomem(err);
	change->was_damaged = is_damaged;
	txn->names_changed = true;
	rc = remove_version(txn, pending, stored, &before, change, err);
	return rc < 0 ? rc : txn_log(txn, pending, LOG_DELETE, id, err);
}

/* A record that an operation acts on. */
struct target {
	struct txn_collection *pending;
	bool exists;
	struct record_row row;
};

/* Joins the collection, finds the record if there is one, and checks the precondition. */
static int find_target(struct txn *txn, struct collection *collection, struct span id,
		       const struct precondition *condition, struct target *target,
		       struct error *err)
{
	int rc = txn_join(txn, local_collection_of(collection), &target->pending, err);

	if (rc == 0)
		rc = record_find(txn->db, collection->ino, id, &target->row, err);
	if (rc < 0)
		return rc;
	target->exists = rc > 0;
	if (!precondition_holds(condition, target->exists ? &target->row.attrs : NULL,
				target->exists ? target->row.version : 0))
		return fail_precondition(err);
	return 0;
}

/* The same for an operation that needs the record to exist. */
static int find_existing(struct txn *txn, struct collection *collection, struct span id,
			 const struct precondition *condition, struct target *target,
			 struct error *err)
{
	int rc = find_target(txn, collection, id, condition, target, err);

	return rc == 0 && !target->exists ? fail_precondition(err) : rc;
}

static int put_over(struct txn *txn, struct operation *operation, const struct draft *draft,
		    const struct target *target, struct error *err)
{
	int rc = put_draft(txn, target->pending, draft, target->exists ? &target->row : NULL,
			   &operation->attrs, err);

	if (rc < 0)
		return rc;
	if (rc > 0)
		operation->outcome = OUTCOME_SAME;
	else
		operation->outcome = target->exists ? OUTCOME_CHANGED : OUTCOME_ADDED;
	return 0;
}

int write_put_record(struct txn *txn, struct operation *operation, struct error *err)
{
	const struct draft *draft = operation->draft;
	struct target target;
	int rc = find_target(txn, operation->collection, buffer_span(&draft->record.id),
			     &operation->condition, &target, err);

	if (rc == 0 && !target.exists)
		rc = txn_claim_ino(txn, operation->collection->ino, &operation->attrs.ino, err);
	else if (rc == 0 && operation->keeps_attrs_if_same)
		rc = draft_is_stored(txn->db, draft, &target.row, err);
	if (rc < 0)
		return rc;
	if (target.exists) {
		struct attrs wanted = operation->attrs;

		operation->attrs = target.row.attrs;
		if (rc > 0) {
			operation->outcome = OUTCOME_SAME;
			return 0;
		}
		attrs_change(&operation->attrs, operation->which, &wanted);
	}

	/* The batch's draft outlasts the commit. A new record makes exactly one change. */
	struct record_change **change = txn->last_change;
	rc = put_over(txn, operation, draft, &target, err);
	if (rc == 0 && !target.exists)
		(*change)->added = &draft->record;
	return rc;
}

int write_move_record(struct txn *txn, struct operation *operation, struct error *err)
{
	CLEANUP(draft_finish) struct draft loaded = {0};
	struct draft *draft = operation->draft ? operation->draft : &loaded;
	struct target source;
	struct target target;
	int rc = find_existing(txn, operation->source.collection, operation->source.id,
			       &operation->source.condition, &source, err);

	if (rc == 0)
		rc = find_target(txn, operation->collection, operation->id, &operation->condition,
				 &target, err);
	if (rc < 0)
		return rc;
	operation->attrs = source.row.attrs;
	if (target.exists && target.row.key == source.row.key) {
		operation->outcome = OUTCOME_SAME;
		return 0;
	}
	if (!operation->draft)
		rc = record_load_draft(&loaded, txn->db, &source.row, err);
	buffer_set(&draft->record.id, operation->id);
	if (rc == 0)
		rc = draft_carry_embedder(draft, source.pending->settings->embedder,
					  target.pending->settings->embedder,
					  target.pending->counts.vectors, err);
	if (rc == 0)
		rc = draft_measure(draft, err);
	if (rc == 0)
		rc = remove_record(txn, source.pending, &source.row, err);
	if (rc < 0)
		return rc;
	/* The id is in the record's JSON, so under another id its bytes change. */
	if (!span_equal(operation->source.id, operation->id) || draft->embedder[0])
		operation->attrs.mtime = time_now();
	return put_over(txn, operation, draft, &target, err);
}

int write_delete_record(struct txn *txn, struct operation *operation, struct error *err)
{
	struct target target;
	int rc = find_existing(txn, operation->collection, operation->id, &operation->condition,
			       &target, err);

	operation->outcome = OUTCOME_CHANGED;
	return rc < 0 ? rc : remove_record(txn, target.pending, &target.row, err);
}

/* What metadata adds to the canonical JSON of a record. */
static uint64_t metadata_share(struct span id, const struct buffer *metadata)
{
	struct record bare = {.id = {.data = (char *)id.data, .size = id.size}};
	size_t without = record_rendered_size(&bare);

	bare.metadata = *metadata;
	return record_rendered_size(&bare) - without;
}

int write_merge_metadata(struct txn *txn, struct operation *operation, struct error *err)
{
	CLEANUP(record_finish) struct record before = {0};
	CLEANUP(buffer_finish) struct buffer merged = {0};
	struct target target;
	struct record_row *row = &target.row;
	int rc = find_existing(txn, operation->collection, operation->id, &operation->condition,
			       &target, err);

	if (rc == 0)
		rc = record_load(txn->db, row, PART_METADATA, &before, NULL, err);
	if (rc < 0)
		return rc;
	buffer_set(&merged, buffer_span(&before.metadata));
	rc = merged.failed ? error_nomem(err) : metadata_merge(&merged, operation->metadata, err);
	if (rc < 0)
		return rc;
	operation->attrs = row->attrs;
	operation->outcome = OUTCOME_SAME;
	if (span_equal(buffer_span(&merged), buffer_span(&before.metadata)))
		return 0;

	uint64_t size = row->attrs.size - metadata_share(operation->id, &before.metadata) +
			metadata_share(operation->id, &merged);
	if (size > LIMIT_FILE)
		return error_set(err, EFBIG, "a record would be over 64 MiB with that metadata");

	struct txn_collection *pending = target.pending;
	struct record_change *change =
		add_change(txn, pending->collection, CHANGE_UPDATED, operation->id, row->attrs.ino);
	rc = change ? txn_log(txn, pending, LOG_UPDATE, operation->id, err) : error_nomem(err);
	if (rc < 0)
		return rc;
	change->key = row->key;
	change->old_version = row->version;
	change->version = row->version = pending->counts.log_last;
	change->same_vectors = change->is_metadata_only = true;
	change->old_metadata = before.metadata;
	change->new_metadata = merged;
	before.metadata = merged = (struct buffer){0};

	bool is_resized = size != row->attrs.size;
	pending->counts.bytes += size - row->attrs.size;
	row->attrs.size = size;
	row->attrs.mtime = row->attrs.ctime = time_now();
	operation->attrs = row->attrs;
	operation->outcome = OUTCOME_CHANGED;
	engine_keep_room_for(txn->store->engine, size);
	return record_save_metadata(txn->db, row, operation->id, buffer_span(&change->new_metadata),
				    is_resized, err);
}

/* Finds the first record whose id is not before `first`. The query ends before anything is written.
 */
static int find_from(struct db *db, uint64_t collection, struct span first, struct record_row *row,
		     struct error *err)
{
	CLEANUP(sql_finish) struct sql sql = record_select_by_id(db, collection, first);
	int rc = sql_step(&sql, err);

	if (rc > 0 && span_compare(record_row_id(&sql), first) < 0)
		return db_damaged(err);
	if (rc > 0)
		*row = record_row_read(&sql);
	return rc;
}

int write_new_vectors(struct txn *txn, struct operation *operation, struct error *err)
{
	const struct new_vectors *vectors = operation->new_vectors;
	CLEANUP(buffer_finish) struct buffer next_id = {0};
	struct txn_collection *pending;
	struct record_row row;
	uint64_t count = 0;
	int rc = txn_join(txn, local_collection_of(operation->collection), &pending, err);

	if (rc < 0)
		return rc;

	struct settings *settings = txn_edit_settings(pending);
	buffer_set(&next_id, span_of(""));
	if (!settings || next_id.failed)
		return error_nomem(err);
	snprintf(settings->embedder, sizeof(settings->embedder), "%s", vectors->embedder);
	settings->dimension = 0;
	pending->reembedded = true;
	while ((rc = find_from(txn->db, operation->collection->ino, buffer_span(&next_id), &row,
			       err)) > 0) {
		CLEANUP(draft_finish) struct draft draft = {0};
		struct attrs attrs = row.attrs;

		attrs.mtime = time_now();
		rc = record_load(txn->db, &row, PART_ALL & ~PART_VECTORS, &draft.record, NULL, err);
		if (rc == 0)
			rc = vectors->provide(vectors->context, row.version, &draft, err);
		if (rc == 0)
			rc = put_draft(txn, pending, &draft, &row, &attrs, err);
		if (rc < 0)
			return rc;
		/* With a NUL added, an id becomes the least one that sorts after it. */
		buffer_set(&next_id, buffer_span(&draft.record.id));
		buffer_add(&next_id, "", 1);
		if (next_id.failed)
			return error_nomem(err);
		count++;
	}
	if (rc == 0 && count != pending->counts.records)
		rc = db_damaged(err);
	operation->outcome = OUTCOME_CHANGED;
	return rc < 0 ? rc : txn_save_settings(txn, pending, NULL, err);
}

int write_record_attrs(struct txn *txn, struct operation *operation, struct error *err)
{
	struct target target;
	struct attrs *attrs = &target.row.attrs;
	int rc = find_existing(txn, operation->collection, operation->id, &operation->condition,
			       &target, err);

	if (rc < 0)
		return rc;
	/* New attributes would come with a new checksum, and hide the damage. */
	if (target.row.is_damaged)
		return record_damaged(operation->id, "row", err);

	bool changed = attrs_change(attrs, operation->which, &operation->attrs);
	operation->attrs = *attrs;
	operation->outcome = changed ? OUTCOME_CHANGED : OUTCOME_SAME;
	if (!changed)
		return 0;
	if (!add_change(txn, target.pending->collection, CHANGE_UPDATED, operation->id, attrs->ino))
		return error_nomem(err);
	return record_save_attrs(txn->db, target.row.key, attrs, err);
}
