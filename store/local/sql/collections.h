/* The table of collections: what each one has beside its directory and its config.json. */
#pragma once

#include "store/local/sql/db.h"
#include "store/store.h"

struct collection_row {
	uint64_t ino;
	char uuid[UUID_SIZE];
	uint64_t purged; /* the number of the last log entry that has been removed */
	bool is_damaged;
};

/* Returns 1 with the row that has the lowest inode number above `after`, or 0 if there is none. */
int collection_row_next(struct db *db, uint64_t after, struct collection_row *out,
			struct error *err);
/* Adds or replaces it. */
int collection_row_put(struct db *db, const struct collection_row *row, struct error *err);

/* Deletes the row, and with it the collection's log and the entries inside it. */
int collection_row_delete(struct db *db, uint64_t ino, struct error *err);
