/* Recognises the row of totals that a spreadsheet may end with. */
#pragma once

#include "tools/import/table/columns.h"

struct totals {
	const struct columns *columns;
	uint64_t rows, rows_with_vector;
	double (*sums)[DECIMAL_COMMA + 1]; /* by column, and by the decimal mark that is assumed */
};

int totals_init(struct totals *totals, const struct columns *columns, struct error *err);
void totals_finish(struct totals *totals);

void totals_add(struct totals *totals, const struct row_reader *row);
/* Whether a row, if it is the last, holds the totals of those that were added. */
bool totals_match(const struct totals *totals, const struct row_reader *row);
