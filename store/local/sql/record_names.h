/* What listing records/ asks of the tables of records and of the log. */
#pragma once

#include "store/local/sql/attrs.h"

/* Returns 0 to go on. The id and the attributes last for the call. */
typedef int (*record_attrs_visitor)(void *context, struct span id, uint64_t version,
				    const struct attrs *attrs, struct error *err);

/*
 * Visits in order the records whose ids sort after `after`, and not after `last`. Returns what the
 * last visit did.
 */
int records_scan_attrs(struct db *db, uint64_t collection, struct span after, struct span last,
		       record_attrs_visitor visit, void *context, struct error *err);
/* 1 with the id that sorts last, or 0 if there are no records. */
int record_last_id(struct db *db, uint64_t collection, struct buffer *id, struct error *err);
/*
 * 1 if the log shows that the id was free at some time after the entry `since`, and does not show
 * that it had been deleted just before. Only a few entries up to `version`, the record's, are read.
 */
int record_was_added_since(struct db *db, uint64_t collection, struct span id, uint64_t version,
			   uint64_t since, struct error *err);
