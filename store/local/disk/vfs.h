/* The layer between SQLite and its files. Every connection goes through it. */
#pragma once

#include "store/local/disk/database_file.h"

#include <sqlite3.h>

/* Registers the layer on first use, and returns its name. */
const char *vfs_name(void);
/* Tells a connection that has not yet read anything what its file is backed by. */
void vfs_attach(sqlite3 *connection, struct database_file *database_file);
