#include "store/local/sql/log.h"

#include "store/local/sql/checksum.h"

#define SELECT_LOG "SELECT collection, seq, time, op, id, checksum FROM log "

static int32_t log_row_checksum(const struct log_row *row)
{
	return CHECKSUM(row->id, (int64_t)row->collection, (int64_t)row->seq, row->time, row->op);
}

struct sql log_select(struct db *db, uint64_t collection, uint64_t first_seq)
{
	return sql_start(db, SELECT_LOG "WHERE collection = ? AND seq >= ? ORDER BY seq",
			 VALUES(INT(collection), INT(first_seq)));
}

struct sql log_select_all(struct db *db)
{
	return sql_start(db, SELECT_LOG, VALUES());
}

struct sql log_select_backwards(struct db *db, uint64_t collection, uint64_t after)
{
	return sql_start(db, SELECT_LOG "WHERE collection = ? AND seq > ? ORDER BY seq DESC",
			 VALUES(INT(collection), INT(after)));
}

struct sql log_select_unstored(struct db *db, const struct value *columns)
{
	return sql_start(db,
			 "WITH log (collection, seq, time, op, id, checksum)"
			 " AS (VALUES (?, ?, ?, ?, ?, ?)) " SELECT_LOG,
			 columns);
}

int log_row_read(const struct sql *sql, struct log_row *out, struct error *err)
{
	*out = (struct log_row){
		.collection = (uint64_t)sql_int(sql, 0),
		.seq = (uint64_t)sql_int(sql, 1),
		.time = sql_int(sql, 2),
		.op = (enum log_op)sql_int(sql, 3),
		.id = sql_span(sql, 4),
	};
	if (out->op > LOG_DELETE || !checksum_matches(sql, 5, log_row_checksum(out)))
		return log_damaged(err);
	return 0;
}

/* A search that a damaged row sends the wrong way ends next to it, so two rows tell. */
int log_end_is_sound(struct db *db, uint64_t collection, struct error *err)
{
	static const char *const neighbours[] = {
		SELECT_LOG "WHERE collection > ? ORDER BY collection, seq LIMIT 1",
		SELECT_LOG "WHERE collection <= ? ORDER BY collection DESC, seq DESC LIMIT 1",
	};

	for (size_t i = 0; i < COUNT_OF(neighbours); i++) {
		SQL(sql, db, neighbours[i], INT(collection));
		struct log_row row;
		int rc = sql_step(&sql, err);

		if (rc < 0)
			return rc;
		if (rc > 0 && log_row_read(&sql, &row, err) < 0)
			return 0;
	}
	return 1;
}

int log_row_insert(struct db *db, const struct log_row *row, struct error *err)
{
	return sql_run(db, err, "INSERT INTO log VALUES (?, ?, ?, ?, ?, ?)", INT(row->collection),
		       INT(row->seq), INT(row->time), INT(row->op), BLOB(row->id),
		       INT(log_row_checksum(row)));
}

int log_find_newer(struct db *db, uint64_t collection, uint64_t *seq, int64_t *time,
		   struct error *err)
{
	CLEANUP(sql_finish) struct sql sql = log_select(db, collection, *seq);

	for (;; ++*seq) {
		struct log_row row;
		int rc = sql_step(&sql, err);

		if (rc < 0)
			return rc;
		if (rc == 0 || log_row_read(&sql, &row, err) < 0 || row.seq != *seq)
			return 0;
		if (row.time > *time) {
			*time = row.time;
			return 1;
		}
	}
}

int log_delete_through(struct db *db, uint64_t collection, int64_t last_seq, struct error *err)
{
	return sql_run(db, err, "DELETE FROM log WHERE collection = ? AND seq <= ?",
		       INT(collection), INT(last_seq));
}
