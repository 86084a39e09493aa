/* What table.c and table_scan.c share. */
#pragma once

#include "tools/import/reader/metadata_builder.h"
#include "tools/import/table/column_types.h"
#include "tools/import/table/dialect.h"
#include "tools/import/table/table.h"
#include "tools/import/table/totals.h"

struct table {
	struct read_options options;
	struct dialect dialect;
	struct columns columns;
	struct column_types *types;
	uint64_t row_count;   /* without a row of totals */
	uint64_t totals_line; /* or 0 */

	/* Of the pass that is under way. */
	struct input *input;
	struct row_handler *handler;
	struct row_reader rows;
	struct metadata_builder metadata;

	/* What the scan has seen. Each line is the first of its kind, or 0. */
	struct totals totals;
	uint64_t broken_rows;
	bool noted_id;
	uint64_t long_row_line, long_row_end;	   /* of a whole row that has several lines */
	uint64_t quoted_text_line, bare_text_line; /* of a text that needs no quotes */
	bool has_doubled_quote;			   /* in a quoted text */
	/* In a table of one column, the rows with a comma, a quote or a line break. */
	uint64_t quoted_special_rows, bare_special_rows;
	size_t first_id_padding;
	bool id_padding_varies;
};

void table_begin_pass(struct table *table, struct input *input, struct row_handler *handler);
/* Goes back to the start, and reads the header, or the first row if there is none. */
int table_rewind(struct table *table, bool prescanning, bool quotes, struct error *err);
/*
 * Calls `visit` for each row of data, with the failure if the row could not be cut into cells. It
 * stops at a result other than 0, and returns that.
 */
int table_for_each_row(struct table *table,
		       int (*visit)(struct table *table, int rc, struct error *err),
		       struct error *err);
/* EINVAL unless the latest row has the table's columns, and a text or a vector. */
int table_check_shape(struct table *table, struct error *err);
