/* The passes over a table, and the one that makes its records. */
#include "tools/import/table/table_state.h"

#include "store/format/json/json.h"
#include "tools/import/reader/numeral.h"
#include "tools/import/reader/vector_cell.h"

#include <inttypes.h>
#include <stdlib.h>

void table_destroy(struct table *table)
{
	if (!table)
		return;
	column_types_destroy(table->types);
	columns_finish(&table->columns);
	row_reader_finish(&table->rows);
	metadata_builder_finish(&table->metadata);
	totals_finish(&table->totals);
	free(table);
}

int table_rewind(struct table *table, bool prescanning, bool quotes, struct error *err)
{
	int rc;

	row_reader_finish(&table->rows);
	row_reader_init(&table->rows, table->input, table->dialect.delimiter, quotes);
	if (table->options.spaces == SPACES_KEEP)
		row_reader_keep_spaces(&table->rows);
	input_begin_pass(table->input, prescanning);
	do
		rc = row_reader_next(&table->rows, err);
	while ((rc > 0 || rc == -EINVAL) && table->rows.line < table->dialect.first_line);
	table->handler->location = (struct location){.line = table->rows.line};
	return rc == 0 ? error_set(err, EINVAL, "the table has no rows") : rc;
}

int table_for_each_row(struct table *table,
		       int (*visit)(struct table *table, int rc, struct error *err),
		       struct error *err)
{
	struct location *location = &table->handler->location;
	int rc = table->dialect.has_header ? row_reader_next(&table->rows, err) : 1;

	for (; rc != 0; rc = row_reader_next(&table->rows, err)) {
		*location = (struct location){location->row + 1, table->rows.line,
					      table->rows.count + 1};
		if (rc >= 0 || rc == -EINVAL)
			rc = visit(table, rc, err);
		if (rc != 0)
			return rc;
	}
	return 0;
}

int table_check_shape(struct table *table, struct error *err)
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
	if (!columns_has_vector(&table->columns, &table->rows) &&
	    row_reader_trimmed(rows, columns->text).size == 0 && !table->options.vectors_beside)
		return error_set(err, EINVAL, "the row has neither a text nor a vector");
	return 0;
}

void table_begin_pass(struct table *table, struct input *input, struct row_handler *handler)
{
	const struct columns *columns = &table->columns;

	table->input = input;
	table->handler = table->metadata.handler = handler;
	handler->guessed_id =
		label_of(columns->id_is_guessed ? buffer_span(&columns->all[columns->id].name)
						: span_of(""));
}

static int fail_in_column(struct table *table, size_t column, struct error *err)
{
	table->handler->location.column = column + 1;
	return error_prefix(err, "in \"%s\", ", table->columns.all[column].name.data);
}

static int read_vector(struct table *table, struct record *record, struct error *err)
{
	const size_t *vector = table->columns.vector, count = table->columns.vector_count;

	if (count == 1) {
		if (vector_cell_parse(row_reader_trimmed(&table->rows, vector[0]),
				      table->options.decimal, record, err) < 0)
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

static void add_metadata(const struct table *table, size_t column, struct buffer *metadata)
{
	size_t before = metadata->size;

	buffer_add_text(metadata, before ? "," : "{");
	json_add_string(metadata, buffer_span(&table->columns.all[column].name));
	buffer_add_text(metadata, ":");
	if (!column_types_add_value(table->types, column, row_reader_cell(&table->rows, column),
				    metadata))
		buffer_truncate(metadata, before);
}

/* The slower way to the same, for a table in which some cells may be JSON objects. */
static int build_metadata(struct table *table, struct buffer *out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer value = {0};
	const struct columns *columns = &table->columns;

	metadata_builder_begin(&table->metadata);
	for (size_t i = 0; i < columns->count; i++) {
		struct span name = buffer_span(&columns->all[i].name);
		struct span cell = row_reader_cell(&table->rows, i);
		int rc = 0;

		if (columns->all[i].role != ROLE_METADATA)
			continue;
		if (column_types_has_objects(table->types, i))
			rc = metadata_builder_add_cell(&table->metadata, name, cell, err);
		buffer_truncate(&value, 0);
		if (rc == 0 && column_types_add_value(table->types, i, cell, &value))
			rc = value.failed ? error_nomem(err)
					  : metadata_builder_add_plain(&table->metadata, name,
								       buffer_span(&value), err);
		if (rc < 0) {
			table->handler->location.column = i + 1;
			return rc;
		}
	}
	return metadata_builder_end(&table->metadata, out, err);
}

static int make_record(struct table *table, struct record *record, struct error *err)
{
	const struct columns *columns = &table->columns;
	bool has_objects = false;

	for (size_t i = 0; i < columns->count; i++) {
		enum column_role role = columns->all[i].role;

		if (role == ROLE_VECTOR || role == ROLE_IGNORED)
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
		if (role == ROLE_METADATA) {
			add_metadata(table, i, &record->metadata);
			has_objects |= column_types_has_objects(table->types, i);
		}
	}
	if (record->metadata.size)
		buffer_add_text(&record->metadata, "}");
	if (record->id.failed || record->document.failed || record->metadata.failed)
		return error_nomem(err);
	if (has_objects) {
		buffer_truncate(&record->metadata, 0);
		if (build_metadata(table, &record->metadata, err) < 0)
			return error_result(err);
	}
	return columns_has_vector(columns, &table->rows) ? read_vector(table, record, err) : 0;
}

static int import_row(struct table *table, int rc, struct error *err)
{
	CLEANUP(record_finish) struct record record = {0};

	if (table->rows.line == table->totals_line) {
		row_handler_note(table->handler,
				 "line %" PRIu64
				 " holds the totals of the rows above, and is left out",
				 table->rows.line);
		table->handler->location.row--;
		return 0;
	}
	if (rc > 0) {
		rc = table_check_shape(table, err);
		if (rc < 0 && table->rows.last_line > table->rows.line)
			error_prepend(err,
				      "quotes make one row of the lines up to %" PRIu64
				      " (give --no-quotes if they are plain text), and ",
				      table->rows.last_line);
	}
	if (rc == 0)
		rc = make_record(table, &record, err);
	return row_handler_deliver(table->handler, rc, &record, err);
}

int table_read(struct table *table, struct input *input, struct row_handler *handler,
	       struct error *err)
{
	table_begin_pass(table, input, handler);

	int rc = table_rewind(table, false, table->dialect.quotes, err);
	if (rc >= 0)
		rc = table_for_each_row(table, import_row, err);
	row_reader_finish(&table->rows);
	table->rows = (struct row_reader){0};
	return rc;
}
