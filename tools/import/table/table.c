/* Reads CSV and TSV in two passes: one to type the columns, and one for the records. */
#include "store/format/json/json.h"
#include "store/format/json/text.h"
#include "tools/import/reader/column_names.h"
#include "tools/import/reader/numeral.h"
#include "tools/import/reader/vector_cell.h"
#include "tools/import/table/column_types.h"
#include "tools/import/table/dialect.h"

#include <inttypes.h>
#include <math.h>

struct table_import {
	struct input *input;
	const struct read_options *options;
	struct row_handler *handler;
	struct dialect dialect;
	struct columns columns;
	struct column_types *types;
	struct row_reader rows;
	uint64_t row_count;
	bool noted_id;
	double sum; /* of the first value of each vector so far */
};

static void table_finish(struct table_import *table)
{
	column_types_destroy(table->types);
	columns_finish(&table->columns);
	row_reader_finish(&table->rows);
}

/* Starts a pass, and reads the header, or the first row if there is none. */
static int rewind_table(struct table_import *table, bool prescanning, struct error *err)
{
	int rc;

	row_reader_finish(&table->rows);
	row_reader_init(&table->rows, table->input, table->dialect.delimiter,
			!table->options->no_quotes);
	input_begin_pass(table->input, prescanning);
	do
		rc = row_reader_next(&table->rows, err);
	while ((rc > 0 || rc == -EINVAL) && table->rows.line < table->dialect.first_line);
	table->handler->location = (struct location){.line = table->rows.line};
	return rc == 0 ? error_set(err, EINVAL, "the table has no rows") : rc;
}

/* Calls `visit` for each row of data, with the failure if the row could not be cut into cells. */
static int for_each_row(struct table_import *table,
			int (*visit)(struct table_import *table, int rc, struct error *err),
			struct error *err)
{
	struct location *location = &table->handler->location;
	int rc = table->dialect.has_header ? row_reader_next(&table->rows, err) : 1;

	for (; rc != 0; rc = row_reader_next(&table->rows, err)) {
		*location = (struct location){location->row + 1, table->rows.line,
					      table->rows.count + 1};
		if ((rc < 0 && rc != -EINVAL) || visit(table, rc, err) < 0)
			return error_result(err);
	}
	return 0;
}

static bool has_vector(const struct table_import *table)
{
	for (size_t i = 0; i < table->columns.vector_count; i++)
		if (row_reader_trimmed(&table->rows, table->columns.vector[i]).size)
			return true;
	return false;
}

static int check_shape(struct table_import *table, struct error *err)
{
	const struct columns *columns = &table->columns;
	const struct row_reader *rows = &table->rows;
	size_t *column = &table->handler->location.column;

	if (rows->count < columns->needed)
		return error_set(err, EINVAL, "the row ends after %zu of the table's %zu columns",
				 rows->count, columns->needed);
	*column = columns->count + 1;
	if (row_reader_width(rows) > columns->count)
		return error_set(
			err, EINVAL,
			"the row has %zu cells, but the table has %zu columns; a cell that holds the delimiter must be in quotes",
			row_reader_width(rows), columns->count);
	*column = 1 + (columns->vector_count ? columns->vector[0] : columns->text);
	if (!has_vector(table) && row_reader_trimmed(rows, columns->text).size == 0)
		return error_set(err, EINVAL, "the row has neither a text nor a vector");
	return 0;
}

/* A spreadsheet turns a long id into 1.2E+15, and pandas turns 12 into 12.0. */
static void check_id(struct table_import *table)
{
	struct numeral numeral;

	if (table->noted_id ||
	    !numeral_read_any(row_reader_trimmed(&table->rows, table->columns.id), &numeral))
		return;

	const char *point = strchr(numeral.text, '.');
	table->noted_id = point && (!strcmp(point, ".0") || strstr(point, "e+"));
	if (table->noted_id)
		row_handler_note(
			table->handler,
			"the id on line %" PRIu64
			" looks like a number that was reformatted; ids are kept as they are written",
			table->rows.line);
}

static int prescan_row(struct table_import *table, int rc, struct error *err)
{
	table->row_count++;
	if (rc > 0 && check_shape(table, err) == 0) {
		check_id(table);
		column_types_observe(table->types, &table->rows);
	}
	return 0;
}

static int fail_in_column(struct table_import *table, size_t column, struct error *err)
{
	table->handler->location.column = column + 1;
	return error_prefix(err, "in \"%s\", ", table->columns.all[column].name.data);
}

static int read_vector(struct table_import *table, struct record *record, struct error *err)
{
	const size_t *vector = table->columns.vector, count = table->columns.vector_count;

	if (count == 1) {
		if (vector_cell_parse(row_reader_trimmed(&table->rows, vector[0]),
				      table->options->decimal, record, err) < 0)
			return fail_in_column(table, vector[0], err);
		return 0;
	}
	if (record_resize_vector(record, count, err) < 0)
		return error_result(err);
	enum decimal_mark decimal = column_types_vector_decimal(table->types);
	for (size_t i = 0; i < count; i++)
		if (numeral_to_float(row_reader_trimmed(&table->rows, vector[i]), decimal,
				     &record->vectors[i], err) < 0)
			return fail_in_column(table, vector[i], err);
	return 0;
}

static void add_metadata(const struct table_import *table, size_t column, struct buffer *metadata)
{
	size_t before = metadata->size;

	buffer_add_text(metadata, before ? "," : "{");
	json_add_string(metadata, buffer_span(&table->columns.all[column].name));
	buffer_add_text(metadata, ":");
	if (!column_types_add_value(table->types, column, row_reader_cell(&table->rows, column),
				    metadata))
		buffer_truncate(metadata, before);
}

static int make_record(struct table_import *table, struct record *record, struct error *err)
{
	const struct columns *columns = &table->columns;

	for (size_t i = 0; i < columns->count; i++) {
		if (columns->all[i].role == ROLE_VECTOR)
			continue;
		struct span cell = row_reader_cell(&table->rows, i);
		if (cell.size == 0)
			continue;
		if (utf8_valid_prefix(cell) < cell.size) {
			error_fill(err, EILSEQ, NOT_UTF8);
			return fail_in_column(table, i, err);
		}
		if (i == columns->id)
			buffer_set(&record->id, cell);
		if (i == columns->text)
			buffer_set(&record->document, cell);
		if (columns->all[i].role == ROLE_METADATA)
			add_metadata(table, i, &record->metadata);
	}
	if (record->metadata.size)
		buffer_add_text(&record->metadata, "}");
	if (record->id.failed || record->document.failed || record->metadata.failed)
		return error_nomem(err);
	return has_vector(table) ? read_vector(table, record, err) : 0;
}

/*
 * Whether this is a spreadsheet's last row of totals, which would otherwise become a record. It
 * must have a label such as "total", and its first value must be the sum of those above.
 */
static bool is_total(struct table_import *table, const struct record *record)
{
	static const char *const labels[] = {"total", "totals", "grandtotal", "sum"};
	double sum = table->sum;

	if (!record->vector_count)
		return false;
	table->sum += record->vectors[0];
	if (table->handler->location.row != table->row_count || table->row_count < 3 ||
	    fabs(record->vectors[0] - sum) > 0.01 * (1 + fabs(sum)))
		return false;
	for (size_t i = 0; i < COUNT_OF(labels); i++)
		if (column_name_compare(row_reader_cell(&table->rows, 0), span_of(labels[i])) == 0)
			return true;
	return false;
}

static int import_row(struct table_import *table, int rc, struct error *err)
{
	CLEANUP(record_finish) struct record record = {0};

	if (rc > 0)
		rc = check_shape(table, err);
	if (rc == 0)
		rc = make_record(table, &record, err);
	if (rc == 0 && is_total(table, &record)) {
		row_handler_note(table->handler,
				 "line %" PRIu64
				 " holds the totals of the rows above, and is left out",
				 table->rows.line);
		return 0;
	}
	return row_handler_deliver(table->handler, rc, &record, err);
}

int read_table(struct input *input, const struct read_options *options, struct row_handler *handler,
	       struct error *err)
{
	CLEANUP(table_finish)
	struct table_import table = {.input = input, .options = options, .handler = handler};

	if (input_make_seekable(input, err) < 0 ||
	    dialect_find(input, options, handler, &table.dialect, err) < 0)
		return error_result(err);
	if (rewind_table(&table, true, err) < 0 ||
	    columns_find(&table.columns, &table.rows, table.dialect.has_header, options, handler,
			 err) < 0 ||
	    column_types_create(&table.columns, options, &table.types, err) < 0 ||
	    for_each_row(&table, prescan_row, err) < 0)
		return error_result(err);

	handler->location = (struct location){0};
	if (column_types_decide(table.types, table.dialect.delimiter, handler, err) < 0 ||
	    handler->expect(handler, table.row_count, err) < 0 ||
	    rewind_table(&table, false, err) < 0)
		return error_result(err);
	return for_each_row(&table, import_row, err);
}
