/* What must hold between the tables, and of the file that they are in. */
#pragma once

#include "store/local/sql/db.h"

struct consistency_rule {
	const char *count;    /* a query for the number of rows that break it */
	const char *repair;   /* a script, or NULL */
	const char *sentence; /* what is wrong, to follow that number */
};

/* The last is all NULL. */
extern const struct consistency_rule consistency_rules[];

/* Starts SQLite's check of the file. Its rows have a fault each, or else the one word "ok". */
struct sql consistency_check_pages(struct db *db);
/* EIO if the indexes of the entries have lost a name, or a collection lacks one of its two rows. */
int consistency_check_catalogue(struct db *db, struct error *err);
