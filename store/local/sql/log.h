/* The table of log entries. An entry names a record, and holds no copy of it. */
#pragma once

#include "store/local/sql/db.h"
#include "store/records.h"

/* Start queries whose rows log_row_read reads, in the order of their numbers. */
struct sql log_select(struct db *db, uint64_t collection, uint64_t first_seq);
struct sql log_select_all(struct db *db);
/* The same from the newest back, down to the one that follows `after`. */
struct sql log_select_backwards(struct db *db, uint64_t collection, uint64_t after);
/* The same for one row that has these columns. */
struct sql log_select_unstored(struct db *db, const struct value *columns);
/* The id lasts until the next step. `out` is set even if the row is damaged, which is EIO. */
int log_row_read(const struct sql *sql, struct log_row *out, struct error *err);
#define log_damaged(err)                                                                           \
	error_set(err, EIO, "the log is damaged; unmount and run vecfs check --repair")
/* Returns 0 if damage may have hidden or changed the number of the newest entry, and else 1. */
int log_end_is_sound(struct db *db, uint64_t collection, struct error *err);

/*
 * Returns 1 with the number and time of the first entry from `seq` on that is newer than `time`.
 * Returns 0 with the number of one that is absent or damaged, if that comes first.
 */
int log_find_newer(struct db *db, uint64_t collection, uint64_t *seq, int64_t *time,
		   struct error *err);

int log_row_insert(struct db *db, const struct log_row *row, struct error *err);
int log_delete_through(struct db *db, uint64_t collection, int64_t last_seq, struct error *err);
