/* Reads CSV and TSV in two passes: one to type the columns, and one for the records. */
#include "store/forms/json.h"
#include "store/forms/text.h"
#include "tools/import/reader/usual.h"
#include "tools/import/table/dialect.h"
#include "tools/import/table/numeral.h"
#include "tools/import/table/typing.h"
#include "tools/import/table/vector_cell.h"

#include <inttypes.h>
#include <math.h>

struct table {
	struct input *input;
	const struct read_options *options;
	struct intake *intake;
	struct dialect dialect;
	struct columns columns;
	struct typing *typing;
	struct sheet rows;
	uint64_t row_count;
	bool noted_id;
	double sum; /* of the first value of each vector so far */
};

static void table_finish(struct table *table)
{
	typing_destroy(table->typing);
	columns_finish(&table->columns);
	sheet_finish(&table->rows);
}

/* Starts a pass, and reads the header, or the first row if there is none. */
static int rewind_table(struct table *table, bool surveying, struct error *err)
{
	int rc;

	sheet_finish(&table->rows);
	sheet_init(&table->rows, table->input, table->dialect.delimiter,
		   !table->options->no_quotes);
	input_begin_pass(table->input, surveying);
	do
		rc = sheet_next(&table->rows, err);
	while ((rc > 0 || rc == -EINVAL) && table->rows.line < table->dialect.first_line);
	table->intake->place = (struct place){.line = table->rows.line};
	return rc == 0 ? error_set(err, EINVAL, "the table has no rows") : rc;
}

/* Calls `visit` for each row of data, with the failure if the row could not be cut into cells. */
static int walk(struct table *table, int (*visit)(struct table *table, int rc, struct error *err),
		struct error *err)
{
	struct place *place = &table->intake->place;
	int rc = table->dialect.has_header ? sheet_next(&table->rows, err) : 1;

	for (; rc != 0; rc = sheet_next(&table->rows, err)) {
		*place = (struct place){place->row + 1, table->rows.line, table->rows.count + 1};
		if ((rc < 0 && rc != -EINVAL) || visit(table, rc, err) < 0)
			return error_result(err);
	}
	return 0;
}

static bool has_vector(const struct table *table)
{
	for (size_t i = 0; i < table->columns.vector_count; i++)
		if (sheet_trimmed(&table->rows, table->columns.vector[i]).size)
			return true;
	return false;
}

static int check_shape(struct table *table, struct error *err)
{
	const struct columns *columns = &table->columns;
	const struct sheet *rows = &table->rows;
	size_t *column = &table->intake->place.column;

	if (rows->count < columns->needed)
		return error_set(err, EINVAL, "the row ends after %zu of the table's %zu columns",
				 rows->count, columns->needed);
	*column = columns->count + 1;
	if (sheet_width(rows) > columns->count)
		return error_set(
			err, EINVAL,
			"the row has %zu cells, but the table has %zu columns; a cell that holds the delimiter must be in quotes",
			sheet_width(rows), columns->count);
	*column = 1 + (columns->vector_count ? columns->vector[0] : columns->text);
	if (!has_vector(table) && sheet_trimmed(rows, columns->text).size == 0)
		return error_set(err, EINVAL, "the row has neither a text nor a vector");
	return 0;
}

/* A spreadsheet turns a long id into 1.2E+15, and pandas turns 12 into 12.0. */
static void check_id(struct table *table)
{
	struct numeral numeral;

	if (table->noted_id ||
	    !numeral_read_any(sheet_trimmed(&table->rows, table->columns.id), &numeral))
		return;

	const char *point = strchr(numeral.text, '.');
	table->noted_id = point && (!strcmp(point, ".0") || strstr(point, "e+"));
	if (table->noted_id)
		intake_note(
			table->intake,
			"the id on line %" PRIu64
			" looks like a number that was reformatted; ids are kept as they are written",
			table->rows.line);
}

static int survey_row(struct table *table, int rc, struct error *err)
{
	table->row_count++;
	if (rc > 0 && check_shape(table, err) == 0) {
		check_id(table);
		typing_observe(table->typing, &table->rows);
	}
	return 0;
}

static int blame(struct table *table, size_t column, struct error *err)
{
	table->intake->place.column = column + 1;
	return error_prefix(err, "in \"%s\", ", table->columns.all[column].name.data);
}

static int read_vector(struct table *table, struct record *record, struct error *err)
{
	const size_t *vector = table->columns.vector, count = table->columns.vector_count;

	if (count == 1) {
		if (vector_cell_parse(sheet_trimmed(&table->rows, vector[0]),
				      table->options->decimal, record, err) < 0)
			return blame(table, vector[0], err);
		return 0;
	}
	if (record_resize_vector(record, count, err) < 0)
		return error_result(err);
	enum decimal decimal = typing_vector_decimal(table->typing);
	for (size_t i = 0; i < count; i++)
		if (numeral_to_float(sheet_trimmed(&table->rows, vector[i]), decimal,
				     &record->vectors[i], err) < 0)
			return blame(table, vector[i], err);
	return 0;
}

static void add_metadata(const struct table *table, size_t column, struct buffer *metadata)
{
	size_t before = metadata->size;

	buffer_add_text(metadata, before ? "," : "{");
	json_add_string(metadata, buffer_span(&table->columns.all[column].name));
	buffer_add_text(metadata, ":");
	if (!typing_add_value(table->typing, column, sheet_cell(&table->rows, column), metadata))
		buffer_truncate(metadata, before);
}

static int make_record(struct table *table, struct record *record, struct error *err)
{
	const struct columns *columns = &table->columns;

	for (size_t i = 0; i < columns->count; i++) {
		if (columns->all[i].role == ROLE_VECTOR)
			continue;
		struct span cell = sheet_cell(&table->rows, i);
		if (cell.size == 0)
			continue;
		if (utf8_valid_prefix(cell) < cell.size) {
			error_fill(err, EILSEQ, NOT_UTF8);
			return blame(table, i, err);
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

/* A spreadsheet's totals would pass for a vector. Both the label and the sum must say so. */
static bool is_total(struct table *table, const struct record *record)
{
	static const char *const labels[] = {"total", "totals", "grandtotal", "sum"};
	double sum = table->sum;

	if (!record->vector_count)
		return false;
	table->sum += record->vectors[0];
	if (table->intake->place.row != table->row_count || table->row_count < 3 ||
	    fabs(record->vectors[0] - sum) > 0.01 * (1 + fabs(sum)))
		return false;
	for (size_t i = 0; i < COUNT_OF(labels); i++)
		if (usual_compare(sheet_cell(&table->rows, 0), span_of(labels[i])) == 0)
			return true;
	return false;
}

static int import_row(struct table *table, int rc, struct error *err)
{
	CLEANUP(record_finish) struct record record = {0};

	if (rc > 0)
		rc = check_shape(table, err);
	if (rc == 0)
		rc = make_record(table, &record, err);
	if (rc == 0 && is_total(table, &record)) {
		intake_note(table->intake,
			    "line %" PRIu64 " holds the totals of the rows above, and is left out",
			    table->rows.line);
		return 0;
	}
	return intake_deliver(table->intake, rc, &record, err);
}

int read_table(struct input *input, const struct read_options *options, struct intake *intake,
	       struct error *err)
{
	CLEANUP(table_finish)
	struct table table = {.input = input, .options = options, .intake = intake};

	if (input_make_seekable(input, err) < 0 ||
	    dialect_find(input, options, intake, &table.dialect, err) < 0)
		return error_result(err);
	if (rewind_table(&table, true, err) < 0 ||
	    columns_find(&table.columns, &table.rows, table.dialect.has_header, options, intake,
			 err) < 0 ||
	    typing_create(&table.columns, options, &table.typing, err) < 0 ||
	    walk(&table, survey_row, err) < 0)
		return error_result(err);

	intake->place = (struct place){0};
	if (typing_decide(table.typing, table.dialect.delimiter, intake, err) < 0 ||
	    intake->expect(intake, table.row_count, err) < 0 ||
	    rewind_table(&table, false, err) < 0)
		return error_result(err);
	return walk(&table, import_row, err);
}
