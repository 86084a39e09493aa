#include "tools/import/table/table.h"

#include "store/format/json/json.h"
#include "tools/import/reader/metadata_builder.h"
#include "tools/import/reader/numeral.h"
#include "tools/import/reader/vector_cell.h"
#include "tools/import/table/column_types.h"
#include "tools/import/table/dialect.h"
#include "tools/import/table/totals.h"

#include <inttypes.h>
#include <stdlib.h>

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
};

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

/* Starts a pass, and reads the header, or the first row if there is none. */
static int rewind_table(struct table *table, bool prescanning, bool quotes, struct error *err)
{
	int rc;

	row_reader_finish(&table->rows);
	row_reader_init(&table->rows, table->input, table->dialect.delimiter, quotes);
	input_begin_pass(table->input, prescanning);
	do
		rc = row_reader_next(&table->rows, err);
	while ((rc > 0 || rc == -EINVAL) && table->rows.line < table->dialect.first_line);
	table->handler->location = (struct location){.line = table->rows.line};
	return rc == 0 ? error_set(err, EINVAL, "the table has no rows") : rc;
}

/*
 * Calls `visit` for each row of data, with the failure if the row could not be cut into cells. It
 * stops at a result other than 0, and returns that.
 */
static int for_each_row(struct table *table,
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

static int check_shape(struct table *table, struct error *err)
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

/* A spreadsheet turns a long id into 1.2E+15, and pandas turns 12 into 12.0. */
static void check_id(struct table *table)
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

static void observe_quotes(struct table *table)
{
	const struct row_reader *rows = &table->rows;
	struct span text = row_reader_cell(rows, table->columns.text);

	if (rows->last_line > rows->line) {
		if (!table->long_row_line) {
			table->long_row_line = rows->line;
			table->long_row_end = rows->last_line;
		}
	} else if (table->dialect.delimiter == '\t' && text.size &&
		   !memchr(text.data, '\t', text.size) && !memchr(text.data, '"', text.size)) {
		uint64_t *line = row_reader_was_quoted(rows, table->columns.text)
					 ? &table->quoted_text_line
					 : &table->bare_text_line;

		*line = *line ? *line : rows->line;
	}
}

static int scan_row(struct table *table, int rc, struct error *err)
{
	const struct row_reader *rows = &table->rows;
	bool whole = rc > 0 && check_shape(table, err) == 0;

	table->broken_rows += !whole;
	if (rc > 0 && !table->dialect.has_counts && totals_match(&table->totals, rows)) {
		rc = row_reader_is_last(rows, table->input, err);
		if (rc != 0) {
			table->totals_line = rows->line;
			return rc;
		}
	}
	table->row_count++;
	if (!whole)
		return 0;
	check_id(table);
	observe_quotes(table);
	column_types_observe(table->types, rows);
	totals_add(&table->totals, rows);
	table->handler->location.column = 0;
	if (!table->handler->preview)
		return 0;
	return table->handler->preview(table->handler, row_reader_cell(rows, table->columns.id),
				       columns_has_vector(&table->columns, rows), err);
}

/* Counts down the broken rows that the reading with quotes had. 1 once this one has more. */
static int try_plain_row(struct table *table, int rc, struct error *err)
{
	CLEANUP(record_finish) struct record record = {0};
	const struct columns *columns = &table->columns;

	if (rc > 0)
		rc = check_shape(table, err);
	if (rc == 0 && columns->vector_count == 1 && columns_has_vector(columns, &table->rows))
		rc = vector_cell_parse(row_reader_trimmed(&table->rows, columns->vector[0]),
				       table->options.decimal, &record, err);
	if (rc < 0 && !is_bad_row(rc))
		return rc;
	return rc < 0 && table->broken_rows-- == 0;
}

/*
 * Many programs write tables with no quoting, where a quote is part of the text. Read with quotes,
 * two such can join the rows between them into one. A header in quotes rules that out.
 */
static int check_quotes(struct table *table, struct error *err)
{
	bool mixed = table->quoted_text_line && table->bare_text_line;

	if (table->options.quotes || !table->dialect.quotes || (!table->long_row_line && !mixed))
		return 0;
	if (rewind_table(table, true, false, err) < 0)
		return error_result(err);
	if (table->dialect.has_header && memchr(table->rows.text.data, '"', table->rows.text.size))
		return 0;

	int rc = for_each_row(table, try_plain_row, err);
	if (rc != 0)
		return rc < 0 ? rc : 0;
	table->handler->location = (struct location){.line = table->long_row_line};
	if (table->long_row_line)
		return error_set(err, EINVAL,
				 "a quote here could open a cell that ends on line %" PRIu64
				 ", or be plain text; settle it with --quotes or --no-quotes",
				 table->long_row_end);
	row_handler_note(table->handler,
			 "the quotes round a text are dropped, first on line %" PRIu64
			 "; --no-quotes keeps them",
			 table->quoted_text_line);
	return 0;
}

/* Without a header, the first row sets the shape, and the collection's dimension with it. */
static int check_first_row(struct table *table, struct error *err)
{
	if (table->dialect.has_counts && table->dialect.promised_rows != table->row_count)
		row_handler_note(table->handler,
				 "the first line promises %" PRIu64 " rows, and %" PRIu64
				 " follow it",
				 table->dialect.promised_rows, table->row_count);
	if (table->dialect.has_header || table->broken_rows < 2 ||
	    table->broken_rows + 1 != table->row_count)
		return 0;
	table->handler->location = (struct location){.line = table->dialect.first_line};
	return error_set(
		err, EINVAL,
		"no other row fits the %zu cells of this one; remove it if it is not data, as with `tail -n +2`, or give --delimiter",
		table->columns.needed);
}

static void begin_pass(struct table *table, struct input *input, struct row_handler *handler)
{
	const struct columns *columns = &table->columns;

	table->input = input;
	table->handler = table->metadata.handler = handler;
	handler->guessed_id =
		label_of(columns->id_is_guessed ? buffer_span(&columns->all[columns->id].name)
						: span_of(""));
}

int table_scan(struct input *input, const struct read_options *options, struct row_handler *handler,
	       json_t *votes, struct table **out, struct error *err)
{
	struct table *table = calloc(1, sizeof(*table));

	*out = table;
	if (!table)
		return error_nomem(err);
	table->options = *options;
	options = table->metadata.options = &table->options;
	begin_pass(table, input, handler);
	if (input_make_seekable(input, err) < 0 ||
	    dialect_find(input, options, handler, &table->dialect, err) < 0)
		return error_result(err);
	if (table->dialect.has_words && !options->column[ROLE_ID])
		table->options.column[ROLE_ID] = "1";
	if (rewind_table(table, true, table->dialect.quotes, err) < 0 ||
	    columns_find(&table->columns, &table->rows, table->dialect.has_header, options, handler,
			 err) < 0 ||
	    column_types_create(&table->columns, options, &table->types, err) < 0 ||
	    totals_init(&table->totals, &table->columns, err) < 0)
		return error_result(err);
	begin_pass(table, input, handler);
	if (for_each_row(table, scan_row, err) < 0 || check_first_row(table, err) < 0 ||
	    check_quotes(table, err) < 0)
		return error_result(err);
	row_reader_finish(&table->rows);
	table->rows = (struct row_reader){0};
	handler->location = (struct location){0};
	if (column_types_vote(table->types, table->dialect.delimiter, votes, handler, err) < 0)
		return error_result(err);
	return row_handler_expect(handler, table->row_count, err);
}

int table_decide(struct table *table, const json_t *votes, struct row_handler *handler,
		 struct error *err)
{
	handler->location = (struct location){0};
	return column_types_decide(table->types, votes, handler, err);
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
	if (rc > 0)
		rc = check_shape(table, err);
	if (rc == 0)
		rc = make_record(table, &record, err);
	return row_handler_deliver(table->handler, rc, &record, err);
}

int table_read(struct table *table, struct input *input, struct row_handler *handler,
	       struct error *err)
{
	begin_pass(table, input, handler);

	int rc = rewind_table(table, false, table->dialect.quotes, err);
	if (rc >= 0)
		rc = for_each_row(table, import_row, err);
	row_reader_finish(&table->rows);
	table->rows = (struct row_reader){0};
	return rc;
}

int read_table(struct input *input, const struct read_options *options, struct row_handler *handler,
	       struct error *err)
{
	json_auto_t *votes = json_object();
	struct table *table = NULL;
	int rc = votes ? table_scan(input, options, handler, votes, &table, err) : error_nomem(err);

	if (rc == 0)
		rc = table_decide(table, votes, handler, err);
	if (rc == 0)
		rc = table_read(table, input, handler, err);
	table_destroy(table);
	return rc;
}
