/* Tells the table or index of a raw row by the types of its columns, and adds it to the findings.
 */
#pragma once

#include "store/local/disk/cells.h"
#include "store/local/sql/db.h"

/*
 * Returns 1 if the row has a known shape, and 0 if not. Rows of tables are counted in
 * `rows_by_format`, of which the first is for format 1.
 */
int row_shapes_add(struct db *findings, const struct raw_row *row, uint64_t rows_by_format[2],
		   struct error *err);
