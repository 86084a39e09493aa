/* The statements that give space back. Run each in a transaction. */
#pragma once

#include "store/local/sql/db.h"

#define PACKING_INDEX_GROUPS 5

/* Builds one group of SQLite's indexes again, which leaves their pages full. */
int packing_rebuild_indexes(struct db *db, unsigned group, struct error *err);
/* Cuts up to this many free pages off the end of the file. */
int packing_cut_pages(struct db *db, unsigned pages, struct error *err);
