#include "store/local/write/record_changes.h"

#include "store/files/past_vectors.h"
#include "store/format/json/limits.h"

#include <stdio.h>
#include <stdlib.h>

void draft_finish(struct draft *draft)
{
	record_finish(&draft->record);
	free(draft->digests);
	*draft = (struct draft){0};
}

int draft_load(struct draft *draft, struct db *db, const struct record_row *stored,
	       struct error *err)
{
	draft->size = stored->attrs.size;
	draft->was_embedded = stored->fingerprint != 0;
	return record_load(db, stored, LOAD_ALL, &draft->record, &draft->digests, err);
}

int draft_measure(struct draft *draft, struct error *err)
{
	const struct record *record = &draft->record;

	if (record->id.failed || record->metadata.failed || record->document.failed)
		return error_nomem(err);
	if (record->id.size == 0)
		return error_set(err, EINVAL, "the record has no \"id\"; give each record one");
	if (record->id.size > LIMIT_ID)
		return error_set(err, EFBIG, "the id has %zu bytes, and the limit is %zu",
				 record->id.size, LIMIT_ID);
	draft->size = record_rendered_size(record) + 1;
	if (draft->size > LIMIT_FILE)
		return error_set(
			err, EFBIG,
			"the record takes %llu bytes as JSON, with its vectors, and the limit is 64 MiB; split it",
			(unsigned long long)draft->size);
	return 0;
}

int draft_check_fit(const struct txn_collection *pending, const struct draft *draft,
		    struct error *err)
{
	const struct settings *settings = pending->settings;
	const struct record *record = &draft->record;
	bool may_adopt = !settings->embedder[0] && pending->counts.vectors == 0;

	if (draft->embedder[0] && !may_adopt && strcmp(draft->embedder, settings->embedder) != 0)
		return error_set(
			err, EINVAL,
			"the record was embedded by %s, which is not the collection's embedder",
			draft->embedder);
	if (record->vector_count && settings->dimension && record->dimension != settings->dimension)
		return error_set(err, EINVAL,
				 "the %s has %zu values, but the collection's dimension is %zu",
				 draft->embedder[0] ? "embedder's vector" : "embedding",
				 record->dimension, settings->dimension);
	return 0;
}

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

bool records_share_vectors(const struct record *a, const struct record *b)
{
	size_t count = a->vector_count;

	return count == b->vector_count &&
	       (count == 0 ||
		(a->dimension == b->dimension &&
		 memcmp(a->vectors, b->vectors, count * a->dimension * sizeof(float)) == 0));
}

static bool same_vector_rows(const struct record *a, const struct record *b)
{
	return records_share_vectors(a, b) && a->has_passages == b->has_passages &&
	       (!a->has_passages || a->vector_count == 0 ||
		memcmp(a->passages, b->passages, a->vector_count * sizeof(struct range)) == 0);
}

static bool same_text(const struct record *a, const struct record *b)
{
	return span_equal(buffer_span(&a->document), buffer_span(&b->document)) &&
	       span_equal(buffer_span(&a->metadata), buffer_span(&b->metadata)) &&
	       span_equal(buffer_span(&a->uri), buffer_span(&b->uri));
}

int draft_is_stored(struct db *db, const struct draft *draft, const struct record_row *old,
		    struct error *err)
{
	CLEANUP(record_finish) struct record before = {0};

	if (old->attrs.size != draft->size)
		return 0;

	int rc = record_load(db, old, LOAD_ALL, &before, NULL, err);
	if (rc < 0)
		return rc == -EIO ? 0 : rc;
	return same_vector_rows(&before, &draft->record) && same_text(&before, &draft->record);
}

static struct record_change *add_edit(struct txn *txn, struct collection *collection,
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

/* Takes the old version out of the tables and the counts, and hands its metadata to the edit. */
static int retire(struct txn *txn, struct txn_collection *pending, const struct record_row *old,
		  struct record *before, struct record_change *change, struct error *err)
{
	if (pending->settings->embedder[0] && !change->was_damaged)
		past_vectors_add(txn->store->past_vectors, old, before);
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

static int install(struct txn *txn, struct txn_collection *pending, const struct draft *draft,
		   const struct record_row *old, const struct attrs *attrs,
		   struct record_change *change, struct error *err)
{
	const struct record *record = &draft->record;
	bool was_embedded = draft->was_embedded || (change->same_vectors && old->fingerprint);
	struct record_row stored = {
		.key = change->same_vectors ? change->key : txn->store->next_key,
		.collection = pending->collection->ino,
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

int draft_put(struct txn *txn, struct txn_collection *pending, const struct draft *draft,
	      const struct record_row *old, struct attrs *attrs, struct error *err)
{
	CLEANUP(record_finish) struct record before = {0};
	struct span id = buffer_span(&draft->record.id);
	int rc = draft_check_fit(pending, draft, err);

	if (rc < 0 || (rc = adopt_dimension_and_embedder(txn, pending, draft, err)) < 0)
		return rc;
	/* A write mends a damaged record. */
	rc = old ? record_load(txn->db, old, LOAD_ALL, &before, NULL, err) : 0;
	if (rc < 0 && rc != -EIO)
		return rc;

	struct record_change *change = add_edit(
		txn, pending->collection, old ? CHANGE_UPDATED : CHANGE_ADDED, id, attrs->ino);
	if (!change)
		return error_nomem(err);
	attrs->size = draft->size;
	attrs->ctime = time_now();
	if (old) {
		change->key = old->key;
		change->renumbered = attrs->ino != old->attrs.ino;
		change->was_damaged = rc == -EIO;
		change->same_vectors =
			!change->was_damaged && same_vector_rows(&before, &draft->record);
		if (change->same_vectors && same_text(&before, &draft->record))
			return record_save_attrs(txn->db, old->key, attrs, err);
		if ((rc = retire(txn, pending, old, &before, change, err)) < 0)
			return rc;
	}
	if ((rc = txn_log(txn, pending, old ? LOG_UPDATE : LOG_ADD, id, err)) < 0)
		return rc;
	return install(txn, pending, draft, old, attrs, change, err);
}

int stored_remove(struct txn *txn, struct txn_collection *pending, const struct record_row *stored,
		  struct error *err)
{
	CLEANUP(record_finish) struct record before = {0};
	unsigned parts = pending->settings->embedder[0] ? LOAD_ALL : LOAD_METADATA;
	int rc = record_load(txn->db, stored, parts, &before, NULL, err);
	bool is_damaged = rc == -EIO;
	struct record_row again;

	/* That leaves the id to be read as it stands. */
	if (is_damaged)
		rc = record_after_key(txn->db, stored->key - 1, &again, &before.id, err);
	if (is_damaged && rc >= 0 && (rc == 0 || again.key != stored->key))
		rc = db_failure(txn->db, SQLITE_CORRUPT, err);
	if (rc < 0)
		return rc;

	struct span id = buffer_span(&before.id);
	struct record_change *change =
		add_edit(txn, pending->collection, CHANGE_REMOVED, id, stored->attrs.ino);
	if (!change)
		return error_nomem(err);
	change->was_damaged = is_damaged;
	rc = retire(txn, pending, stored, &before, change, err);
	return rc < 0 ? rc : txn_log(txn, pending, LOG_DELETE, id, err);
}

int stored_set_attrs(struct txn *txn, struct collection *collection, struct span id,
		     struct record_row *stored, unsigned which, struct attrs *attrs,
		     struct error *err)
{
	/* New attributes would come with a new checksum, and hide the damage. */
	if (stored->is_damaged)
		return record_damaged(id, "row", err);

	bool changed = attrs_change(&stored->attrs, which, attrs);
	*attrs = stored->attrs;
	if (!changed)
		return 0;
	if (!add_edit(txn, collection, CHANGE_UPDATED, id, attrs->ino))
		return error_nomem(err);
	return record_save_attrs(txn->db, stored->key, attrs, err);
}
