#include "store/local/reading.h"

#include "store/local/sql/entries.h"
#include "store/local/sql/log.h"
#include "store/local/sql/records.h"
#include "store/local/state/state.h"

int local_get_entry(struct store *store, struct address address, struct entry_parts parts,
		    struct entry *out, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	struct engine *engine = local_store_of(store)->engine;
	int rc = parts.data || parts.metadata ? reader_begin(&reader, engine, err)
					      : reader_begin_brief(&reader, engine, err);

	if (rc < 0)
		return rc;
	if (address.ino) {
		rc = entry_get(reader.db, address.ino, out, parts.name, err);
	} else {
		rc = entry_find(reader.db, address, out, err);
		if (parts.name)
			buffer_set(parts.name, address.name);
	}
	if (rc > 0 && parts.name && parts.name->failed)
		return error_nomem(err);
	if (rc <= 0 || (!parts.data && !parts.metadata))
		return rc;
	rc = entry_read(reader.db, out->attrs.ino, parts.data, parts.metadata, err);
	return rc < 0 ? rc : 1;
}

int local_first_entry(struct store *store, struct entry_range range, bool from_end,
		      struct entry *out, struct buffer *name, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	int rc = reader_begin(&reader, local_store_of(store)->engine, err);

	return rc < 0 ? rc : entry_first(reader.db, range, from_end, out, name, err);
}

/* Fills in all of a stored record but its id, which the caller has set. */
static int fill_record(struct db *db, const struct record_row *row, unsigned parts,
		       struct stored_record *out, struct error *err)
{
	out->exists = true;
	out->info = (struct record_info){
		.version = row->version,
		.sequence = row->sequence,
		.attrs = row->attrs,
		.document_size = row->document_size,
		.vector_count = row->vector_count,
		.has_passages = row->has_passages,
		.was_embedded = row->fingerprint != 0,
		.is_damaged = row->is_damaged,
	};
	if (out->record.id.failed || !parts)
		return buffer_check(&out->record.id, err);
	return record_load(db, row, parts, &out->record,
			   parts & PART_DIGESTS ? &out->digests : NULL, err);
}

int local_get(struct collection *collection, const struct record_key *keys, size_t count,
	      unsigned parts, struct stored_record *out, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	struct local_collection *local = local_collection_of(collection);
	int rc = collection_check_present(local, err);

	if (rc == 0)
		rc = count > 1 || parts ? reader_begin(&reader, local->store->engine, err)
					: reader_begin_brief(&reader, local->store->engine, err);
	for (size_t i = 0; rc == 0 && i < count; i++) {
		struct buffer *id = &out[i].record.id;
		struct record_row row;

		if (keys[i].id.data)
			rc = collection_find_record(local, reader.db, keys[i].id, &row, err);
		else
			rc = record_find_short(reader.db, collection->ino, keys[i].short_form, &row,
					       id, err);
		if (rc > 0 && keys[i].id.data)
			buffer_set(id, keys[i].id);
		if (rc > 0)
			rc = fill_record(reader.db, &row, parts, &out[i], err);
	}
	return rc;
}

/* Fails if a scan that ended after `last_id` may have done so because of a damaged index of ids. */
static int confirm_end(const struct local_collection *collection, struct db *db,
		       const struct record_scan *scan, struct span last_id, struct error *err)
{
	if (scan->fingerprint)
		return 0;
	if (collection->lacks_ids)
		return db_damaged(err);
	return last_id.data ? record_confirm_absent(db, collection->base.ino, last_id, err) : 0;
}

/* A record's cursor is its id. */
int local_scan(struct collection *collection, const struct record_scan *scan,
	       struct record_page *page, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	CLEANUP(buffer_finish) struct buffer first = {0};
	uint64_t bytes = 0;

	/* With a NUL added, an id becomes the least one that sorts after it. No UTF-8 has 0xff. */
	if (scan->skipped_prefix.data) {
		buffer_add_span(&first, scan->skipped_prefix);
		buffer_add_text(&first, "\xff");
	} else if (scan->after.data) {
		buffer_add_span(&first, scan->after);
		buffer_add(&first, "", 1);
	} else {
		buffer_add_span(&first, scan->prefix);
	}

	int rc = buffer_check(&first, err);
	if (rc == 0)
		rc = collection_read(local_collection_of(collection), &reader, err);
	if (rc == 0 && !scan->fingerprint)
		rc = record_confirm_absent(reader.db, collection->ino, buffer_span(&first), err);
	if (rc < 0)
		return rc;

	CLEANUP(sql_finish)
	struct sql sql =
		scan->fingerprint
			? record_select_by_fingerprint(reader.db, collection->ino,
						       scan->fingerprint, buffer_span(&first))
			: record_select_by_id(reader.db, collection->ino, buffer_span(&first));
	struct span previous = scan->after;
	while (page->count < scan->limit && (!scan->byte_limit || bytes < scan->byte_limit)) {
		rc = sql_step(&sql, err);
		page->is_last =
			rc == 0 || (rc > 0 && !span_starts_with(record_row_id(&sql), scan->prefix));
		if (rc < 0)
			return rc;
		if (page->is_last)
			return confirm_end(local_collection_of(collection), reader.db, scan,
					   previous, err);
		/* An index that is out of order could send a scan round and round. */
		if (span_compare(record_row_id(&sql), previous) <= 0)
			return db_damaged(err);

		struct record_row row = record_row_read(&sql);
		rc = record_confirm_indexed(reader.db, &row, err);
		if (rc < 0)
			return rc;

		struct stored_record *stored = &page->records[page->count++];
		*stored = (struct stored_record){0};
		buffer_set(&stored->record.id, record_row_id(&sql));
		rc = fill_record(reader.db, &row, scan->parts, stored, err);
		if (rc < 0)
			return rc;
		previous = stored->cursor = buffer_span(&stored->record.id);
		bytes += row.attrs.size;
	}
	return 0;
}

int local_find_vector(struct collection *collection, const struct digest *digest, size_t dimension,
		      float *out, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	int rc = collection_read(local_collection_of(collection), &reader, err);

	return rc < 0 ? rc : vector_by_digest(reader.db, digest, dimension, out, err);
}

/* Sets *missing to the highest number, from `seq` to `last`, that the page should have and lacks.
 */
static int read_log_page(struct local_collection *collection, uint64_t seq, uint64_t last,
			 size_t limit, struct log_page *page, uint64_t *missing, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	int rc = collection_read(collection, &reader, err);

	if (rc < 0)
		return rc;

	CLEANUP(sql_finish) struct sql sql = log_select(reader.db, collection->base.ino, seq);
	for (; page->count < limit; page->count++) {
		struct log_row *row = &page->rows[page->count];

		rc = sql_step(&sql, err);
		if (rc == 0 && seq <= last)
			*missing = last;
		if (rc <= 0)
			return rc;
		rc = log_row_read(&sql, row, err);
		if (rc < 0)
			return rc;
		if (row->seq > seq)
			*missing = row->seq - 1;
		seq = row->seq + 1;
		row->id = arena_copy(&page->memory, row->id);
		if (page->memory.failed)
			return error_nomem(err);
	}
	return 0;
}

int local_read_log(struct collection *collection, uint64_t seq, size_t limit, struct log_page *page,
		   struct error *err)
{
	struct local_collection *local = local_collection_of(collection);
	uint64_t missing = 0;

	if (local->log_end_is_damaged)
		return log_damaged(err);

	int rc = read_log_page(local, seq, collection->log_last, limit, page, &missing, err);
	/* Only a purge takes entries away, and it moves log_first past them. */
	if (rc < 0 || missing == 0 || missing < collection_get_counts(local).log_first)
		return rc;
	rc = collection_check_present(local, err);
	return rc < 0 ? rc : log_damaged(err);
}
