/* The layer between SQLite and its files. Every connection goes through it. */
#pragma once

#include "store/local/disk/database_file.h"

#include <sqlite3.h>

/* Registers the layer on first use, and returns its name. */
const char *vfs_name(void);
/* Tells a connection that has not yet read anything what its file is backed by. */
void vfs_attach(sqlite3 *connection, struct database_file *database_file);
/*
 * While this is set, the connection does not cut the -wal file. A checkpoint that would empty it
 * then leaves it as SQLITE_CHECKPOINT_RESTART does, but with the restart already made.
 */
void vfs_keep_wal_bytes(sqlite3 *connection, bool keeps);
