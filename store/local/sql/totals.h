/* Counts and greatest values over whole tables. */
#pragma once

#include "store/local/sql/db.h"

struct collection_totals {
	uint64_t records, vectors, bytes;
	uint64_t last_ino, last_log_seq; /* 0 for none */
	bool lacks_ids;			 /* the index of ids has fewer records than the other one */
};

int totals_of_collection(struct db *db, uint64_t collection, struct collection_totals *out,
			 struct error *err);
/*
 * About how many bytes of the database a collection's records and vectors take. Collections share
 * pages, so there is no exact figure. It reads a fixed number of rows, whatever the totals.
 */
int totals_estimate_space(struct db *db, uint64_t collection,
			  const struct collection_totals *totals, size_t dimension, uint64_t *out,
			  struct error *err);
int totals_last_version(struct db *db, uint64_t collection, uint64_t *out, struct error *err);

/* The greatest inode number that was given to an entry, and the greatest key of any row. */
int totals_last_ino_and_key(struct db *db, uint64_t *ino, int64_t *key, struct error *err);
/* Of all collections. SQLite counts them in an index, not in the table. */
int totals_of_records(struct db *db, uint64_t *out, struct error *err);
int totals_of_directories(struct db *db, uint64_t *tenants, uint64_t *databases,
			  uint64_t *collections, struct error *err);

/* Returns 1 if an entry, or a record of the collection, has this inode number, and 0 if none has.
 */
int totals_has_ino(struct db *db, uint64_t collection, uint64_t ino, struct error *err);
