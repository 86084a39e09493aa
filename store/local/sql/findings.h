/*
 * What a salvage has found in a damaged database, kept in a scratch database of its own. That has a
 * store's tables, with the rows as they were found, so that the usual readers verify them. It also
 * has what the indexes and the log tell of rows that should exist.
 */
#pragma once

#include "store/local/sql/collections.h"
#include "store/local/sql/entries.h"
#include "store/local/sql/records.h"

/* In a connection of role DB_BUILDER. It leaves a transaction open, which need never end. */
int findings_create(struct db *findings, struct error *err);

/*
 * Each takes the columns of a row in the order of format 2, with NULL for those that format 1
 * lacks. Set `has_checksums` to suit the row first. Of rows that collide, a sound and newer one
 * stays.
 */
int findings_add_entry(struct db *findings, const struct value *columns, struct error *err);
int findings_add_collection(struct db *findings, const struct value *columns, struct error *err);
int findings_add_record(struct db *findings, const struct value *columns, struct error *err);
int findings_add_vector_piece(struct db *findings, const struct value *columns, struct error *err);
int findings_add_log_entry(struct db *findings, const struct value *columns, struct error *err);

/* The same for the rows of indexes: the indexed columns, and then the table's key. */
int findings_add_entry_by_name(struct db *findings, const struct value *columns, struct error *err);
int findings_add_record_by_id(struct db *findings, const struct value *columns, struct error *err);
int findings_add_record_by_ino(struct db *findings, const struct value *columns, struct error *err);
/* For a row of the table of records that is cut short after its id. */
int findings_add_record_name(struct db *findings, const struct value *columns, struct error *err);

int findings_count_records(struct db *findings, int64_t *count, struct error *err);
/* Returns 1 if the log shows that the record was later changed or deleted. */
int findings_is_outdated(struct db *findings, const struct record_row *row, struct span id,
			 struct error *err);
int findings_mark_copied(struct db *findings, const struct record_row *row, struct span id,
			 struct error *err);

struct lost_records {
	int64_t named, unnamed;
	int64_t vector_pieces; /* that were found, of all records */
};

/* Works out which records were not copied. Call it once, after the last findings_mark_copied. */
int findings_settle(struct db *findings, struct lost_records *out, struct error *err);
/*
 * Moves *collection and `id` on to the next lost record, from 0 and "". Returns 0 at the end. It is
 * not certain, and not counted, if only the log tells of it: it may have been deleted since.
 */
int findings_next_lost_record(struct db *findings, uint64_t *collection, struct buffer *id,
			      bool *is_certain, struct error *err);

/* Returns 1 with the lowest inode number above *ino of a collection that had records. */
int findings_next_collection(struct db *findings, uint64_t *ino, struct error *err);
/* The dimension of a collection's records, or 0. */
int findings_get_dimension(struct db *findings, uint64_t collection, int64_t *out,
			   struct error *err);
/* Copies the unbroken end of a collection's log, and sets `purged` to suit. */
int findings_copy_log(struct db *findings, struct db *to, struct collection_row *collection,
		      struct error *err);
/* An inode number above all that were in use. */
int findings_get_free_ino(struct db *findings, uint64_t *out, struct error *err);
/* Returns 1 if a record may have this inode number, which no entry has, and was not claimed yet. */
int findings_claim_ino(struct db *findings, uint64_t ino, struct error *err);

/* An entry as the index of names has it. No checksum covers it. */
struct found_name {
	uint64_t ino;
	struct address address;
	struct buffer name; /* which `address` points into */
};

/* Returns 1 with the one that has the lowest inode number above `after`. */
int findings_next_name(struct db *findings, uint64_t after, struct found_name *out,
		       struct error *err);
void found_name_finish(struct found_name *found);
