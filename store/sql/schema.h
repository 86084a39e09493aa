/* The format of vecfs.sqlite3. docs/format.md describes it. */
#pragma once

#include "store/sql/db.h"

#define SCHEMA_FORMAT 1

/* Makes the tables, in a connection of role DB_BUILDER. */
int schema_create(struct db *db, struct error *err);
/* Reads the header alone. EINVAL unless the file is a store of a format that this build knows. */
int schema_check_file(const char *path, struct error *err);
/* The same, for a format that a crash left in the -wal file. */
int schema_check(struct db *db, struct error *err);
