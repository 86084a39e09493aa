#include "store/local/sql/record_names.h"

#include "store/local/write/txn.h"

/* Enough to span the steps in which an editor or tar replaces a file, beside other writers. */
#define LOG_ENTRIES_SEARCHED 64

int records_scan_attrs(struct db *db, uint64_t collection, struct span after, struct span last,
		       record_attrs_visitor visit, void *context, struct error *err)
{
	SQL(sql, db, SELECT_RECORD_ROW "WHERE collection = ? AND id > ? AND id <= ? ORDER BY id",
	    INT(collection), BLOB(after), BLOB(last));

	for (;;) {
		int rc = sql_step(&sql, err);

		if (rc <= 0)
			return rc;

		struct record_row stored = record_row_read(&sql);
		struct span id = sql_span(&sql, RECORD_ROW_ID);
		rc = id.size ? visit(context, id, stored.version, &stored.attrs, err)
			     : db_failure(db, SQLITE_CORRUPT, err);
		if (rc != 0)
			return rc;
	}
}

int record_last_id(struct db *db, uint64_t collection, struct buffer *id, struct error *err)
{
	SQL(sql, db, "SELECT id FROM records WHERE collection = ? ORDER BY id DESC LIMIT 1",
	    INT(collection));
	int rc = sql_step(&sql, err);

	if (rc <= 0)
		return rc;
	buffer_set(id, sql_span(&sql, 0));
	return id->failed ? error_nomem(err) : 1;
}

int record_was_added_since(struct db *db, uint64_t collection, struct span id, uint64_t version,
			   uint64_t since, struct error *err)
{
	int64_t first_op;
	int rc = sql_number(
		db, &first_op, err,
		"SELECT op FROM log WHERE collection = ? AND seq > max(?, ?) AND seq <= ?"
		" AND id = ? ORDER BY seq LIMIT 1",
		INT(collection), INT(since), INT((int64_t)version - LOG_ENTRIES_SEARCHED),
		INT(version), BLOB(id));

	return rc <= 0 ? rc : first_op == LOG_ADD;
}
