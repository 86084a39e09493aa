#include "store/local/sql/packing.h"

#include <assert.h>
#include <stdio.h>

int packing_rebuild_indexes(struct db *db, unsigned group, struct error *err)
{
	static const char *const scripts[PACKING_INDEX_GROUPS] = {
		"REINDEX records_by_id",
		"REINDEX records_by_ino",
		"REINDEX records_by_short_name; REINDEX entries",
		"REINDEX vectors_by_digest",
		"REINDEX records_by_fingerprint",
	};

	assert(group < PACKING_INDEX_GROUPS);
	return db_script(db, scripts[group], err);
}

int packing_cut_pages(struct db *db, unsigned pages, struct error *err)
{
	char script[64];

	/* A pragma takes no parameters. */
	snprintf(script, sizeof(script), "PRAGMA incremental_vacuum(%u)", pages);
	return db_script(db, script, err);
}
