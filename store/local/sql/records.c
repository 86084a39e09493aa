#include "store/local/sql/records.h"

#include "store/format/json/limits.h"
#include "store/format/name.h"
#include "store/local/sql/checksum.h"

#include <stdlib.h>
#include <sys/stat.h>

/* The id comes first, and record_header_read takes the others by their positions. */
#define HEADER_COLUMNS                                                                             \
	"id, key, collection, version, sequence, fingerprint, dimension, vectors, has_passages,"   \
	" ifnull(length(document), -1), checksum"
#define HEADER_COUNT 11
#define SELECT_HEADER "SELECT " HEADER_COLUMNS ", ino FROM records "
#define ROW_COLUMNS HEADER_COLUMNS ", " ATTR_COLUMNS ", size, attrs_checksum"
#define ROW_COUNT (HEADER_COUNT + ATTR_COUNT + 2)
#define SELECT_RECORD_ROW "SELECT " ROW_COLUMNS " FROM records "
#define SELECT_BY_SHORT_NAME                                                                       \
	"SELECT " ROW_COLUMNS ", short_name FROM records WHERE short_name IS NOT NULL AND "

static int32_t header_checksum(const struct record_row *stored, struct span id)
{
	return CHECKSUM(id, stored->key, (int64_t)stored->collection, (int64_t)stored->version,
			stored->sequence, stored->fingerprint, (int64_t)stored->dimension,
			(int64_t)stored->vector_count, stored->has_passages, stored->document_size);
}

struct sql record_select_by_id(struct db *db, uint64_t collection, struct span first_id)
{
	return sql_start(db, SELECT_RECORD_ROW "WHERE collection = ? AND id >= ? ORDER BY id",
			 VALUES(INT(collection), BLOB(first_id)));
}

struct sql record_select_by_fingerprint(struct db *db, uint64_t collection, int64_t fingerprint,
					struct span first_id)
{
	/* The plus signs keep SQLite from going through all the ids to save itself a sort. */
	return sql_start(db,
			 SELECT_RECORD_ROW
			 "WHERE collection = ? AND fingerprint = ? AND +id >= ? ORDER BY +id",
			 VALUES(INT(collection), INT(fingerprint), BLOB(first_id)));
}

struct sql record_select_by_ino(struct db *db, uint64_t collection)
{
	return sql_start(db, SELECT_RECORD_ROW "WHERE collection = ? ORDER BY ino",
			 VALUES(INT(collection)));
}

struct sql record_select_headers(struct db *db, uint64_t collection, uint64_t after_ino)
{
	return sql_start(db, SELECT_HEADER "WHERE collection = ? AND ino > ? ORDER BY ino",
			 VALUES(INT(collection), INT(after_ino)));
}

struct sql record_select_header(struct db *db, int64_t key, uint64_t version)
{
	return sql_start(db, SELECT_HEADER "WHERE key = ? AND version = ?",
			 VALUES(INT(key), INT(version)));
}

struct span record_row_id(const struct sql *sql)
{
	return sql_span(sql, 0);
}

struct record_row record_header_read(const struct sql *sql)
{
	struct record_row stored = {
		.key = sql_int(sql, 1),
		.collection = (uint64_t)sql_int(sql, 2),
		.version = (uint64_t)sql_int(sql, 3),
		.sequence = sql_int(sql, 4),
		.fingerprint = sql_int(sql, 5),
		.dimension = (size_t)sql_int(sql, 6),
		.vector_count = (size_t)sql_int(sql, 7),
		.has_passages = sql_int(sql, 8),
		.document_size = sql_int(sql, 9),
	};
	struct span id = record_row_id(sql);

	/* The limits stand in for a checksum in format 1. */
	stored.is_damaged = id.size == 0 || id.size > LIMIT_ID ||
			    stored.dimension > LIMIT_DIMENSION ||
			    stored.vector_count > LIMIT_FILE ||
			    stored.vector_count * stored.dimension > LIMIT_FILE ||
			    !checksum_matches(sql, 10, header_checksum(&stored, id));
	return stored;
}

uint64_t record_header_ino(const struct sql *sql)
{
	return (uint64_t)sql_int(sql, HEADER_COUNT);
}

struct record_row record_row_read(const struct sql *sql)
{
	struct record_row stored = record_header_read(sql);

	stored.attrs = attrs_from_row(sql, HEADER_COUNT);
	stored.is_damaged |= !checksum_matches(sql, HEADER_COUNT + ATTR_COUNT + 1,
					       attrs_checksum(&stored.attrs, true));
	/* A backup passes over an empty file without opening it, and would never meet the error. */
	if (stored.is_damaged) {
		stored.attrs.mode &= ACCESSPERMS;
		stored.attrs.size += stored.attrs.size == 0;
		stored.document_size = stored.document_size > 0 ? stored.document_size : 1;
	}
	return stored;
}

struct sql record_select_unstored(struct db *db, const struct value *columns)
{
	return sql_start(db,
			 "WITH records (key, collection, " ATTR_COLUMNS ", attrs_checksum, size,"
			 " version, sequence, dimension, vectors, has_passages, fingerprint,"
			 " checksum, metadata_checksum, uri_checksum, document_checksum, id,"
			 " short_name, metadata, uri, document)"
			 " AS (" RECORD_PLACES ") " SELECT_RECORD_ROW,
			 columns);
}

int64_t record_row_vector_keys(const struct record_row *stored)
{
	return (int64_t)stored->vector_count * vector_keys(stored->dimension);
}

int record_name_in_error(struct span id, int rc, struct error *err)
{
	char name[NAME_SIZE];

	if (rc == -EIO && id.size) {
		name_from_id(id, name);
		error_prepend(err, "record %s: ", name);
	}
	return rc;
}

int record_damaged(struct span id, const char *part, struct error *err)
{
	error_fill(err, EIO, "its %s is damaged; " DAMAGED_RECORD_ADVICE, part);
	return record_name_in_error(id, -EIO, err);
}

static int read_next_row(struct sql *sql, struct record_row *out, struct buffer *id,
			 struct error *err)
{
	int rc = sql_step(sql, err);

	if (rc <= 0)
		return rc;
	*out = record_row_read(sql);
	if (id)
		buffer_set(id, record_row_id(sql));
	return id && id->failed ? error_nomem(err) : 1;
}

int record_confirm_indexed(struct db *db, const struct record_row *row, struct error *err)
{
	struct record_row by_key;

	if (!row->is_damaged)
		return 0;

	int rc = record_after_key(db, row->key - 1, &by_key, NULL, err);
	if (rc < 0)
		return rc;
	return rc > 0 && by_key.key == row->key && by_key.is_damaged ? 0 : db_damaged(err);
}

static int read_row_from_index(struct sql *sql, struct record_row *out, struct buffer *id,
			       struct error *err)
{
	int rc = read_next_row(sql, out, id, err);

	if (rc <= 0)
		return rc;
	rc = record_confirm_indexed(sql->db, out, err);
	return rc < 0 ? rc : 1;
}

int record_find(struct db *db, uint64_t collection, struct span id, struct record_row *out,
		struct error *err)
{
	if (id.size > LIMIT_ID)
		return 0;

	SQL(sql, db, SELECT_RECORD_ROW "WHERE collection = ? AND id = ?", INT(collection),
	    BLOB(id));

	return read_row_from_index(&sql, out, NULL, err);
}

/* A search that a damaged entry sends the wrong way ends next to it, so two entries tell. */
int record_confirm_absent(struct db *db, uint64_t collection, struct span id, struct error *err)
{
	static const char *const neighbours[] = {
		SELECT_RECORD_ROW "WHERE (collection, id) > (?, ?) ORDER BY collection, id LIMIT 1",
		SELECT_RECORD_ROW
		"WHERE (collection, id) < (?, ?) ORDER BY collection DESC, id DESC LIMIT 1",
	};
	int rc = 0;

	if (!db->has_checksums)
		return 0;
	if (id.size == 0)
		id = span_of("");
	for (size_t i = 0; rc >= 0 && i < COUNT_OF(neighbours); i++) {
		SQL(sql, db, neighbours[i], INT(collection), BLOB(id));
		struct record_row row;

		rc = read_row_from_index(&sql, &row, NULL, err);
	}
	return rc < 0 ? rc : 0;
}

int record_after_key(struct db *db, int64_t key, struct record_row *out, struct buffer *id,
		     struct error *err)
{
	SQL(sql, db, SELECT_RECORD_ROW "WHERE key > ? ORDER BY key LIMIT 1", INT(key));
	int rc = read_next_row(&sql, out, id, err);

	return rc > 0 && out->key <= key ? db_damaged(err) : rc;
}

/* For a query of SELECT_BY_SHORT_NAME: EIO unless the name in the index is that of the row's id. */
static int read_row_by_short_name(struct sql *sql, struct record_row *out, struct buffer *id,
				  struct error *err)
{
	char its_name[NAME_SIZE];
	int rc = read_row_from_index(sql, out, id, err);

	if (rc > 0 && !out->is_damaged &&
	    (!name_from_id(record_row_id(sql), its_name) ||
	     !span_equal(span_of(its_name), sql_span(sql, ROW_COUNT))))
		return db_damaged(err);
	return rc;
}

int record_find_short(struct db *db, uint64_t collection, const char *short_form,
		      struct record_row *out, struct buffer *id, struct error *err)
{
	static const char *const neighbours[] = {
		SELECT_BY_SHORT_NAME "(collection, short_name) > (?, ?)"
				     " ORDER BY collection, short_name LIMIT 1",
		SELECT_BY_SHORT_NAME "(collection, short_name) < (?, ?)"
				     " ORDER BY collection DESC, short_name DESC LIMIT 1",
	};
	SQL(sql, db, SELECT_BY_SHORT_NAME "collection = ? AND short_name = ?", INT(collection),
	    TEXT(short_form));
	int rc = read_row_by_short_name(&sql, out, id, err);

	/* As in record_confirm_absent. */
	for (size_t i = 0; rc == 0 && i < COUNT_OF(neighbours); i++) {
		SQL(near, db, neighbours[i], INT(collection), TEXT(short_form));
		struct record_row row;

		if (read_row_by_short_name(&near, &row, NULL, err) < 0)
			return error_result(err);
	}
	return rc;
}

static int load_vectors(struct db *db, const struct record_row *stored, struct record *record,
			struct digest **digests, struct error *err)
{
	size_t count = stored->vector_count;

	record->dimension = stored->dimension;
	record->vector_count = count;
	record->has_passages = stored->has_passages;
	if (count == 0)
		return 0;
	record->vectors = reallocarray(NULL, count, stored->dimension * sizeof(float));
	if (stored->has_passages)
		record->passages = calloc(count, sizeof(struct range));
	if (digests)
		*digests = calloc(count, sizeof(struct digest));
	if (!record->vectors || (stored->has_passages && !record->passages) ||
	    (digests && !*digests))
		return error_nomem(err);
	return vectors_load(db, stored->key, stored->dimension, count, record->vectors,
			    record->passages, digests ? *digests : NULL, err);
}

/* The columns of a record_text's statement. Each part's checksum follows it. */
enum {
	TEXT_ID,
	TEXT_HEADER_CHECKSUM,
	TEXT_FIRST_PART,
};

int record_text_read(struct record_text *text, struct db *db, int64_t key, struct span id,
		     unsigned parts, struct error *err)
{
	static const char *const names[] = {"metadata", "URI", "document"};
	struct span *spans[] = {&text->metadata, &text->uri, &text->document};

	record_text_finish(text);
	text->sql = sql_start(db,
			      "SELECT id, checksum, iif(?1 & 1, metadata, NULL), metadata_checksum,"
			      " iif(?1 & 2, uri, NULL), uri_checksum,"
			      " iif(?1 & 4, document, NULL), document_checksum"
			      " FROM records WHERE key = ?2",
			      VALUES(INT(parts), INT(key)));

	int rc = sql_step(&text->sql, err);
	if (rc <= 0)
		return rc < 0 ? record_name_in_error(id, rc, err) : record_damaged(id, "row", err);
	for (int part = 0; part < (int)COUNT_OF(spans); part++) {
		int column = TEXT_FIRST_PART + 2 * part;

		if (!(parts & 1U << part))
			continue;
		*spans[part] = sql_span(&text->sql, column);
		if (!checksum_matches(&text->sql, column + 1, CHECKSUM(*spans[part], key)))
			return record_damaged(id.data ? id : sql_span(&text->sql, TEXT_ID),
					      names[part], err);
	}
	return 0;
}

void record_text_finish(struct record_text *text)
{
	sql_finish(&text->sql);
	*text = (struct record_text){0};
}

int record_load(struct db *db, const struct record_row *stored, unsigned parts,
		struct record *record, struct digest **digests, struct error *err)
{
	CLEANUP(record_text_finish) struct record_text text = {0};
	int rc = record_text_read(&text, db, stored->key, (struct span){0}, parts, err);

	if (rc < 0)
		return rc;

	struct span id = sql_span(&text.sql, TEXT_ID);
	if (stored->is_damaged ||
	    !checksum_matches(&text.sql, TEXT_HEADER_CHECKSUM, header_checksum(stored, id)))
		return record_damaged(id, "row", err);
	buffer_set(&record->id, id);
	if (parts & PART_METADATA)
		buffer_set(&record->metadata, text.metadata);
	if (parts & PART_URI)
		buffer_set(&record->uri, text.uri);
	if (parts & PART_DOCUMENT)
		buffer_set(&record->document, text.document);
	if (record->id.failed || record->metadata.failed || record->uri.failed ||
	    record->document.failed)
		return error_nomem(err);
	if (!(parts & PART_VECTORS))
		return 0;
	return record_name_in_error(id, load_vectors(db, stored, record, digests, err), err);
}

int record_load_draft(struct draft *draft, struct db *db, const struct record_row *stored,
		      struct error *err)
{
	draft->size = stored->attrs.size;
	draft->was_embedded = stored->fingerprint != 0;
	return record_load(db, stored, PART_ALL, &draft->record, &draft->digests, err);
}

int record_insert(struct db *db, const struct record_row *stored, const struct record *record,
		  struct error *err)
{
	struct span id = buffer_span(&record->id);
	struct span metadata = buffer_span(&record->metadata);
	struct span uri = buffer_span(&record->uri);
	struct span document = buffer_span(&record->document);
	struct record_row row = *stored;
	char name[NAME_SIZE];
	bool shortened = id.size && name_from_id(id, name);

	row.document_size = document.data ? (int64_t)document.size : -1;
	return sql_run(
		db, err,
		"INSERT INTO records (" ATTR_COLUMNS ", attrs_checksum, size, key, collection,"
		" version, sequence, fingerprint, dimension, vectors, has_passages, id, short_name,"
		" checksum, metadata, metadata_checksum, uri, uri_checksum, document,"
		" document_checksum) VALUES (" ATTR_PLACES
		", ?, ?, ?, ?, ?, ?, nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		ATTR_VALUES(&row.attrs), INT(attrs_checksum(&row.attrs, true)), INT(row.attrs.size),
		INT(row.key), INT(row.collection), INT(row.version), INT(row.sequence),
		INT(row.fingerprint), INT(row.dimension), INT(row.vector_count),
		INT(row.has_passages), BLOB(id), TEXT(shortened ? name : NULL),
		INT(header_checksum(&row, id)), BLOB(metadata), INT(CHECKSUM(metadata, row.key)),
		BLOB(uri), INT(CHECKSUM(uri, row.key)), BLOB(document),
		INT(CHECKSUM(document, row.key)));
}

int record_delete(struct db *db, int64_t key, struct error *err)
{
	return sql_run(db, err, "DELETE FROM records WHERE key = ?", INT(key));
}

int record_save_attrs(struct db *db, int64_t key, const struct attrs *attrs, struct error *err)
{
	/* Only a rename over an equal record changes the number, and so the index on it. */
	int rc = sql_run(db, err, "UPDATE records SET ino = ?1 WHERE key = ?2 AND ino != ?1",
			 INT(attrs->ino), INT(key));

	if (rc < 0)
		return rc;
	return sql_run(db, err, "UPDATE records SET " ATTR_ASSIGNMENTS " WHERE key = ?9",
		       ATTR_VALUES(attrs), INT(attrs_checksum(attrs, true)), INT(key));
}

#define UPDATE_METADATA                                                                            \
	"UPDATE records SET " ATTR_ASSIGNMENTS ", version = ?11, checksum = ?12, metadata = ?13,"  \
	" metadata_checksum = ?14"

int record_save_metadata(struct db *db, const struct record_row *stored, struct span id,
			 struct span metadata, bool is_resized, struct error *err)
{
	/* The size is in an index, which SQLite would write even for the same value. */
	return sql_run(db, err,
		       is_resized ? UPDATE_METADATA ", size = ?10 WHERE key = ?9"
				  : UPDATE_METADATA " WHERE key = ?9",
		       ATTR_VALUES(&stored->attrs), INT(attrs_checksum(&stored->attrs, true)),
		       INT(stored->key), INT(stored->attrs.size), INT(stored->version),
		       INT(header_checksum(stored, id)), BLOB(metadata),
		       INT(CHECKSUM(metadata, stored->key)));
}

int record_delete_vectors(struct db *db, const struct record_row *stored, struct error *err)
{
	struct record_row next;

	if (!stored->is_damaged)
		return vectors_delete(db, stored->key, record_row_vector_keys(stored), err);

	int rc = record_after_key(db, stored->key, &next, NULL, err);
	if (rc < 0)
		return rc;
	return vectors_delete(db, stored->key, (rc ? next.key : INT64_MAX) - stored->key, err);
}

int record_delete_all(struct db *db, uint64_t collection, struct error *err)
{
	for (;;) {
		struct sql sql = record_select_by_ino(db, collection);
		struct record_row row;
		int rc = read_row_from_index(&sql, &row, NULL, err);

		sql_finish(&sql);
		if (rc <= 0)
			return rc;
		/* A damaged index could lead to another collection, or to one row for ever. */
		if (!row.is_damaged && row.collection != collection)
			return db_damaged(err);
		rc = record_delete(db, row.key, err);
		if (rc == 0 && sqlite3_changes(db->handle) != 1)
			rc = db_damaged(err);
		if (rc == 0)
			rc = record_delete_vectors(db, &row, err);
		if (rc < 0)
			return rc;
	}
}
