/* The table of log entries. An entry names a record, and holds no copy of it. */
#pragma once

#include "store/local/sql/db.h"

/* The values are part of the format. */
enum log_op {
	LOG_ADD,
	LOG_UPDATE,
	LOG_DELETE,
};

struct log_row {
	uint64_t collection, seq;
	int64_t time; /* in milliseconds since 1970 */
	enum log_op op;
	struct span id;
};

/* Starts a query whose rows log_row_read reads. */
#define SELECT_LOG "SELECT collection, seq, time, op, id, checksum FROM log "

/* The id lasts until the next step. `out` is set even if the row is damaged, which is EIO. */
int log_row_read(const struct sql *sql, struct log_row *out, struct error *err);
int log_row_insert(struct db *db, const struct log_row *row, struct error *err);
