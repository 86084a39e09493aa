/* The format of vecfs.sqlite3. docs/format.md describes it. */
#pragma once

#include "store/local/sql/db.h"

/* The format that is written. Format 1 is read as it is, and migrated before any write. */
#define SCHEMA_FORMAT 2

/* Makes the tables, in a connection of role DB_BUILDER. */
int schema_create(struct db *db, struct error *err);
/* Returns the format, from the header alone. EINVAL unless it is a store that this build knows. */
int schema_check_file(const char *path, struct error *err);
/* The same, for a format that a crash left in the -wal file. */
int schema_check(struct db *db, struct error *err);
/* Lets a connection that only reads run the statements of today's format on one of `format`. */
int schema_adapt_reader(struct db *db, int format, struct error *err);
/* Returns 1 if the tables and indexes are declared as the format has them, and 0 if not. */
int schema_is_intact(struct db *db, struct error *err);
