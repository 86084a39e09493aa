#include "store/local/sql/findings.h"

#include "store/format/json/limits.h"
#include "store/local/sql/log.h"
#include "store/local/sql/schema.h"

/* What is known of an id. The statements below take the first two as "fate < 2". */
enum fate {
	FATE_LOST,
	FATE_LOGGED, /* the last that is left of the log wrote it, but a later delete may be lost */
	FATE_DELETED,
	FATE_COPIED,
};

/* What says that a key belongs to a record. A later one is trusted over an earlier one. */
enum witness {
	WITNESS_INO_INDEX,
	WITNESS_ROW,
	WITNESS_ID_INDEX,
};

/* Where some columns are in the rows that are added. */
enum {
	RECORD_KEY = 0,
	RECORD_COLLECTION = 1,
	RECORD_ID = 21,
};

/* No statement here sorts, since SQLite would do that in memory. */
static const char extra_tables[] =
	"DROP INDEX entries_by_name; DROP INDEX entries_by_ino; DROP INDEX vectors_by_digest;"
	"DROP INDEX records_by_short_name; DROP INDEX records_by_fingerprint;"
	"DROP INDEX records_by_ino;"
	"CREATE TABLE entry_names (ino INTEGER PRIMARY KEY, parent, area, name);"
	"CREATE TABLE claimed_inos (ino INTEGER PRIMARY KEY);"
	"CREATE TABLE record_keys (key INTEGER PRIMARY KEY, collection, id, witness);"
	"CREATE TABLE ids (collection, id, seq, fate, PRIMARY KEY (collection, id)) WITHOUT ROWID;"
	"CREATE INDEX missing_ids ON ids (collection, id) WHERE fate < 2;"
	"BEGIN";

int findings_create(struct db *findings, struct error *err)
{
	int rc = schema_create(findings, err);

	return rc < 0 ? rc : db_script(findings, extra_tables, err);
}

int findings_add_entry(struct db *findings, const struct value *columns, struct error *err)
{
	struct entry present;
	int rc = entry_get(findings, (uint64_t)columns[0].number, &present, NULL, err);

	if (rc > 0 || (rc < 0 && rc != -EIO))
		return rc;
	return sql_run_values(
		findings,
		"REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		columns, err);
}

int findings_add_collection(struct db *findings, const struct value *columns, struct error *err)
{
	return sql_run_values(findings, "INSERT OR IGNORE INTO collections VALUES (?, ?, ?, ?)",
			      columns, err);
}

static int add_key(struct db *findings, int64_t key, int64_t collection, struct span id,
		   enum witness witness, struct error *err)
{
	if (key <= 0 || collection <= 0 || (id.data && (id.size == 0 || id.size > LIMIT_ID)))
		return 0;
	/* What cannot be read comes as zeros. In an index the key follows the id, and shows that.
	 */
	if (witness == WITNESS_ROW && id.data && id.data[id.size - 1] == '\0')
		id = (struct span){0};
	return sql_run(findings, err,
		       "INSERT INTO record_keys VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE"
		       " SET collection = ?2, id = ?3, witness = ?4 WHERE witness < ?4",
		       INT(key), INT(collection), BLOB(id), INT(witness));
}

int findings_add_record_name(struct db *findings, const struct value *columns, struct error *err)
{
	return add_key(findings, columns[RECORD_KEY].number, columns[RECORD_COLLECTION].number,
		       columns[RECORD_ID].bytes, WITNESS_ROW, err);
}

int findings_add_record_by_id(struct db *findings, const struct value *columns, struct error *err)
{
	return add_key(findings, columns[2].number, columns[0].number, columns[1].bytes,
		       WITNESS_ID_INDEX, err);
}

int findings_add_record_by_ino(struct db *findings, const struct value *columns, struct error *err)
{
	return add_key(findings, columns[4].number, columns[0].number, (struct span){0},
		       WITNESS_INO_INDEX, err);
}

/* A row is verified before it is stored, or one with a damaged id would displace another. */
int findings_add_record(struct db *findings, const struct value *columns, struct error *err)
{
	CLEANUP(sql_finish) struct sql sql = record_select_unstored(findings, columns);
	int64_t unused;
	int rc = findings_add_record_name(findings, columns, err);

	if (rc == 0)
		rc = sql_step(&sql, err);
	if (rc <= 0)
		return rc;

	struct record_row row = record_row_read(&sql);
	if (row.is_damaged || row.key <= 0 || columns[RECORD_COLLECTION].number <= 0)
		return 0;
	rc = sql_number(findings, &unused, err,
			"SELECT 1 FROM records WHERE collection = ? AND id = ? AND version >= ?",
			INT(row.collection), BLOB(columns[RECORD_ID].bytes), INT(row.version));
	if (rc == 0)
		rc = sql_number(findings, &unused, err,
				"SELECT 1 FROM records WHERE key = ? AND ctime > ?", INT(row.key),
				INT(time_to_nanoseconds(row.attrs.ctime)));
	if (rc != 0)
		return rc;
	return sql_run_values(findings, "REPLACE INTO records " RECORD_PLACES, columns, err);
}

int findings_add_vector_piece(struct db *findings, const struct value *columns, struct error *err)
{
	return sql_run_values(findings,
			      "INSERT OR IGNORE INTO vectors VALUES (?, ?, ?, ?, ?, ?, ?)", columns,
			      err);
}

int findings_add_log_entry(struct db *findings, const struct value *columns, struct error *err)
{
	CLEANUP(sql_finish) struct sql sql = log_select_unstored(findings, columns);
	struct log_row row;
	int rc = sql_step(&sql, err);

	if (rc <= 0)
		return rc;
	if (log_row_read(&sql, &row, err) < 0 || (int64_t)row.collection <= 0 || row.id.size == 0 ||
	    row.id.size > LIMIT_ID)
		return 0;
	rc = sql_run_values(findings, "INSERT OR IGNORE INTO log VALUES (?, ?, ?, ?, ?, ?)",
			    columns, err);
	if (rc < 0)
		return rc;
	return sql_run(findings, err,
		       "INSERT INTO ids VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE"
		       " SET seq = ?3, fate = ?4 WHERE seq < ?3",
		       INT(row.collection), BLOB(row.id), INT(row.seq),
		       INT(row.op == LOG_DELETE ? FATE_DELETED : FATE_LOGGED));
}

int findings_add_entry_by_name(struct db *findings, const struct value *columns, struct error *err)
{
	return sql_run_values(findings, "INSERT OR IGNORE INTO entry_names VALUES (?4, ?1, ?2, ?3)",
			      columns, err);
}

int findings_count_records(struct db *findings, int64_t *count, struct error *err)
{
	return sql_number(findings, count, err, "SELECT count(*) FROM records");
}

static int forget_key(struct db *findings, int64_t key, struct error *err)
{
	return sql_run(findings, err, "DELETE FROM record_keys WHERE key = ?", INT(key));
}

int findings_is_outdated(struct db *findings, const struct record_row *row, struct span id,
			 struct error *err)
{
	int64_t fate;
	int rc = sql_number(findings, &fate, err,
			    "SELECT fate FROM ids WHERE collection = ? AND id = ? AND seq > ?",
			    INT(row->collection), BLOB(id), INT(row->version));

	/* If the log says that it was deleted, it is no loss. */
	if (rc > 0 && fate == FATE_DELETED && forget_key(findings, row->key, err) < 0)
		return error_result(err);
	return rc;
}

int findings_mark_copied(struct db *findings, const struct record_row *row, struct span id,
			 struct error *err)
{
	int rc = sql_run(findings, err, "REPLACE INTO ids VALUES (?, ?, ?, ?)",
			 INT(row->collection), BLOB(id), INT(row->version), INT(FATE_COPIED));

	return rc < 0 ? rc : forget_key(findings, row->key, err);
}

int findings_settle(struct db *findings, struct lost_records *out, struct error *err)
{
	int rc = sql_run(
		findings, err,
		"INSERT INTO ids SELECT collection, id, 0, ?1 FROM record_keys"
		" WHERE id IS NOT NULL ON CONFLICT DO UPDATE SET fate = ?1 WHERE fate != ?2",
		INT(FATE_LOST), INT(FATE_COPIED));

	if (rc < 0)
		return rc;

	SQL(sql, findings,
	    "SELECT (SELECT count(*) FROM ids WHERE fate = ?), (SELECT count(*) FROM vectors),"
	    " count(*) FROM record_keys WHERE id IS NULL",
	    INT(FATE_LOST));
	rc = sql_step(&sql, err);
	if (rc < 0)
		return rc;
	out->named = sql_int(&sql, 0);
	out->vector_pieces = sql_int(&sql, 1);
	out->unnamed = sql_int(&sql, 2);
	return 0;
}

int findings_next_lost_record(struct db *findings, uint64_t *collection, struct buffer *id,
			      bool *is_certain, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer after = *id;

	*id = (struct buffer){0};

	SQL(sql, findings,
	    "SELECT collection, id, fate FROM ids WHERE fate < 2"
	    " AND (collection, id) > (?, ifnull(?, x'')) ORDER BY collection, id LIMIT 1",
	    INT(*collection), BLOB(buffer_span(&after)));
	int rc = sql_step(&sql, err);

	if (rc <= 0)
		return rc;
	*collection = (uint64_t)sql_int(&sql, 0);
	*is_certain = sql_int(&sql, 2) == FATE_LOST;
	buffer_set(id, sql_span(&sql, 1));
	return id->failed ? error_nomem(err) : 1;
}

int findings_next_collection(struct db *findings, uint64_t *ino, struct error *err)
{
	int64_t next;
	int rc = sql_number(findings, &next, err,
			    "SELECT min(collection) FROM ids WHERE collection > ?", INT(*ino));

	*ino = (uint64_t)next;
	return rc < 0 ? rc : next != 0;
}

int findings_get_dimension(struct db *findings, uint64_t collection, int64_t *out,
			   struct error *err)
{
	return sql_number(
		findings, out, err,
		"SELECT dimension FROM records WHERE collection = ? AND vectors > 0 LIMIT 1",
		INT(collection));
}

int findings_copy_log(struct db *findings, struct db *to, struct collection_row *collection,
		      struct error *err)
{
	int64_t last;
	int rc = sql_number(findings, &last, err,
			    "SELECT max(?2, ifnull(max(seq), 0)) FROM ids WHERE collection = ?1",
			    INT(collection->ino), INT(collection->purged));

	if (rc < 0)
		return rc;

	CLEANUP(sql_finish)
	struct sql sql = log_select_backwards(findings, collection->ino, collection->purged);
	struct log_row row;

	collection->purged = (uint64_t)last;
	while ((rc = sql_step(&sql, err)) > 0) {
		if (log_row_read(&sql, &row, err) < 0 || row.seq != collection->purged)
			return 0;
		rc = log_row_insert(to, &row, err);
		if (rc < 0)
			break;
		collection->purged--;
	}
	return rc;
}

int findings_get_free_ino(struct db *findings, uint64_t *out, struct error *err)
{
	int64_t highest;
	int rc =
		sql_number(findings, &highest, err,
			   "SELECT max(ino) FROM (SELECT 1 AS ino UNION ALL SELECT ino FROM records"
			   " UNION ALL SELECT collection FROM ids UNION ALL SELECT ino FROM entries"
			   " UNION ALL SELECT parent FROM entries"
			   " UNION ALL SELECT ino FROM entry_names"
			   " UNION ALL SELECT parent FROM entry_names) WHERE ino < ?",
			   INT(INO_DERIVED / 2));

	*out = (uint64_t)highest + 1;
	return rc < 0 ? rc : 0;
}

int findings_claim_ino(struct db *findings, uint64_t ino, struct error *err)
{
	if (ino <= STORE_ROOT || ino >= INO_DERIVED / 2)
		return 0;

	int rc = sql_run(findings, err,
			 "INSERT OR IGNORE INTO claimed_inos SELECT ?1 WHERE NOT EXISTS"
			 " (SELECT 1 FROM entries WHERE ino = ?1) AND NOT EXISTS"
			 " (SELECT 1 FROM entry_names WHERE ino = ?1)",
			 INT(ino));
	return rc < 0 ? rc : sqlite3_changes(findings->handle);
}

int findings_next_name(struct db *findings, uint64_t after, struct found_name *out,
		       struct error *err)
{
	SQL(sql, findings,
	    "SELECT ino, parent, area, name FROM entry_names WHERE ino > ? AND parent > 0"
	    " AND area BETWEEN ? AND ? ORDER BY ino LIMIT 1",
	    INT(after), INT(AREA_HOME), INT(AREA_DOCUMENTS));
	int rc = sql_step(&sql, err);

	if (rc <= 0)
		return rc;
	buffer_set(&out->name, sql_span(&sql, 3));
	out->ino = (uint64_t)sql_int(&sql, 0);
	out->address = (struct address){.parent = (uint64_t)sql_int(&sql, 1),
					.area = (enum area)sql_int(&sql, 2),
					.name = buffer_span(&out->name)};
	return out->name.failed ? error_nomem(err) : 1;
}

void found_name_finish(struct found_name *found)
{
	buffer_finish(&found->name);
}
