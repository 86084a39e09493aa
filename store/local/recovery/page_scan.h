/* Finds the rows of a damaged database by looking at every page, so that no lost page hides others.
 */
#pragma once

#include "store/local/disk/cells.h"
#include "store/local/recovery/page_reader.h"

struct row_visitor {
	/* Returns 1 if the row has the shape of a table or an index, and 0 if not. */
	int (*visit)(void *context, const struct raw_row *row, struct error *err);
	void (*progress)(void *context, uint64_t done, uint64_t total); /* in pages; optional */
	void *context;
};

/* Returns how many pages it found damaged. A row may be damaged, and may be visited twice. */
int page_scan(struct page_reader *reader, struct row_visitor visitor, struct error *err);
