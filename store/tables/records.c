#include "store/tables/records.h"

#include "store/forms/limits.h"
#include "store/forms/name.h"

#include <stdlib.h>

struct stored stored_from_row(const struct sql *sql)
{
	return (struct stored){
		.attrs = attrs_from_row(sql),
		.key = sql_int(sql, ATTR_COUNT + 1),
		.version = (uint64_t)sql_int(sql, ATTR_COUNT + 2),
		.dimension = (size_t)sql_int(sql, ATTR_COUNT + 3),
		.vector_count = (size_t)sql_int(sql, ATTR_COUNT + 4),
		.has_passages = sql_int(sql, ATTR_COUNT + 5),
		.document_size = sql_int(sql, ATTR_COUNT + 6),
	};
}

int64_t stored_vector_keys(const struct stored *stored)
{
	return (int64_t)stored->vector_count * vector_keys(stored->dimension);
}

static int take_stored(struct sql *sql, struct stored *out, struct buffer *id, struct error *err)
{
	int rc = sql_step(sql, err);

	if (rc <= 0)
		return rc;
	*out = stored_from_row(sql);
	if (id)
		buffer_set(id, sql_span(sql, STORED_ID));
	return id && id->failed ? error_nomem(err) : 1;
}

int record_find(struct db *db, uint64_t collection, struct span id, struct stored *out,
		struct error *err)
{
	if (id.size > LIMIT_ID)
		return 0;

	SQL(sql, db, SELECT_STORED "WHERE collection = ? AND id = ?", INT(collection), BLOB(id));

	return take_stored(&sql, out, NULL, err);
}

int record_find_name(struct db *db, uint64_t collection, const char *name, struct stored *out,
		     struct buffer *id, struct error *err)
{
	if (!name_is_shortened(name)) {
		int rc = name_to_id(name, id, err);

		return rc < 0 ? rc : record_find(db, collection, buffer_span(id), out, err);
	}

	SQL(sql, db, SELECT_STORED "WHERE collection = ? AND short_name = ?", INT(collection),
	    TEXT(name));
	return take_stored(&sql, out, id, err);
}

int record_find_backup(struct db *db, uint64_t collection, struct span id, struct stored *out,
		       struct error *err)
{
	CLEANUP(buffer_finish) struct buffer backup = {0};
	CLEANUP(buffer_finish) struct buffer its_id = {0};
	char name[NAME_SIZE];

	buffer_add_span(&backup, id);
	buffer_add_text(&backup, "~");
	if (backup.failed)
		return error_nomem(err);

	int rc = record_find(db, collection, buffer_span(&backup), out, err);
	if (rc != 0 || !name_from_id(id, name))
		return rc;
	buffer_truncate(&backup, 0);
	buffer_printf(&backup, "%s~", name);
	return backup.failed ? error_nomem(err)
			     : record_find_name(db, collection, backup.data, out, &its_id, err);
}

static int load_vectors(struct db *db, const struct stored *stored, struct record *record,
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

int record_load(struct db *db, const struct stored *stored, unsigned parts, struct record *record,
		struct digest **digests, struct error *err)
{
	SQL(sql, db,
	    "SELECT id, iif(?, metadata, NULL), iif(?, uri, NULL), iif(?, document, NULL)"
	    " FROM records WHERE key = ?",
	    INT(parts & LOAD_METADATA), INT(parts & LOAD_URI), INT(parts & LOAD_DOCUMENT),
	    INT(stored->key));
	struct buffer *columns[] = {&record->id, &record->metadata, &record->uri,
				    &record->document};
	int rc = sql_step(&sql, err);

	if (rc <= 0)
		return rc < 0 ? rc : error_set(err, ENOENT, "the record is gone");
	for (int i = 0; i < (int)COUNT_OF(columns); i++) {
		if (i == 0 || parts & 1U << (i - 1))
			buffer_set(columns[i], sql_span(&sql, i));
		if (columns[i]->failed)
			return error_nomem(err);
	}
	rc = parts & LOAD_VECTORS ? load_vectors(db, stored, record, digests, err) : 0;
	if (rc != -EIO || !(parts & LOAD_TO_REPLACE))
		return rc;
	record->vector_count = 0;
	record->has_passages = false;
	return 0;
}

int record_print(struct db *db, const struct stored *stored, struct buffer *out, struct error *err)
{
	CLEANUP(record_finish) struct record record = {0};
	int rc = record_load(db, stored, LOAD_ALL, &record, NULL, err);

	if (rc < 0)
		return rc;
	record_render(&record, out);
	return buffer_check(out, err);
}

int record_insert(struct db *db, uint64_t collection, const struct stored *stored,
		  const struct record *record, struct error *err)
{
	char name[NAME_SIZE];
	bool shortened = name_from_id(buffer_span(&record->id), name);

	return sql_run(db, err,
		       "INSERT INTO records (" ATTR_COLUMNS
		       ", size, key, collection, version, dimension,"
		       " vectors, has_passages, id, short_name, metadata, uri, document)"
		       " VALUES (" ATTR_PLACES ", ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		       ATTR_VALUES(&stored->attrs), INT(stored->attrs.size), INT(stored->key),
		       INT(collection), INT(stored->version), INT(stored->dimension),
		       INT(stored->vector_count), INT(stored->has_passages),
		       BLOB(buffer_span(&record->id)), TEXT(shortened ? name : NULL),
		       BLOB(buffer_span(&record->metadata)), BLOB(buffer_span(&record->uri)),
		       BLOB(buffer_span(&record->document)));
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
	return sql_run(db, err, "UPDATE records SET " ATTR_ASSIGNMENTS " WHERE key = ?8",
		       ATTR_VALUES(attrs), INT(key));
}
