/* The first pass over a table: it types the columns, and stops where the table has two readings. */
#include "store/format/json/tree.h"
#include "tools/import/reader/numeral.h"
#include "tools/import/reader/vector_cell.h"
#include "tools/import/table/table_state.h"

#include <inttypes.h>
#include <stdlib.h>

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
	bool is_long = rows->last_line > rows->line;
	bool has_quote = memchr(text.data, '"', text.size);

	table->has_doubled_quote |= has_quote && memchr(text.data, '\n', text.size);
	if (table->columns.count == 1 &&
	    (is_long || has_quote || memchr(text.data, ',', text.size))) {
		bool is_quoted = is_long || span_trim(buffer_span(&rows->text)).data[0] == '"';

		table->has_doubled_quote |= is_quoted && has_quote;
		table->quoted_special_rows += is_quoted;
		table->bare_special_rows += !is_quoted;
	}
	if (is_long) {
		if (!table->long_row_line) {
			table->long_row_line = rows->line;
			table->long_row_end = rows->last_line;
		}
	} else if (table->dialect.delimiter == '\t' && text.size &&
		   !memchr(text.data, '\t', text.size) && !has_quote) {
		uint64_t *line = row_reader_was_quoted(rows, table->columns.text)
					 ? &table->quoted_text_line
					 : &table->bare_text_line;

		*line = *line ? *line : rows->line;
	}
}

static void observe_id_padding(struct table *table)
{
	size_t padding = row_reader_padding(&table->rows, table->columns.id);

	if (table->totals.rows == 0)
		table->first_id_padding = padding;
	table->id_padding_varies |= padding != table->first_id_padding;
}

static int scan_row(struct table *table, int rc, struct error *err)
{
	const struct row_reader *rows = &table->rows;
	bool whole = rc > 0 && table_check_shape(table, err) == 0;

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
	observe_id_padding(table);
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
		rc = table_check_shape(table, err);
	if (rc == 0 && columns->vector_count == 1 && columns_has_vector(columns, &table->rows))
		rc = vector_cell_parse(row_reader_trimmed(&table->rows, columns->vector[0]),
				       table->options.decimal, &record, err);
	if (rc < 0 && !is_bad_row(rc))
		return rc;
	return rc < 0 && table->broken_rows-- == 0;
}

/*
 * Whether the quotes are those of a program that writes CSV: it doubles a quote inside quotes, and
 * it quotes every text that needs it. With one column that is all there is to go by, since any line
 * is a whole row.
 */
static bool has_csv_quoting(const struct table *table)
{
	return !table->broken_rows && !table->bare_special_rows &&
	       (table->has_doubled_quote || table->quoted_special_rows >= 2);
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
	if (table_rewind(table, true, false, err) < 0)
		return error_result(err);
	if (table->dialect.has_header && memchr(table->rows.text.data, '"', table->rows.text.size))
		return 0;

	int rc = table_for_each_row(table, try_plain_row, err);
	if (rc != 0)
		return rc < 0 ? rc : 0;
	table->handler->location = (struct location){.line = table->long_row_line};
	if (table->long_row_line && has_csv_quoting(table)) {
		row_handler_note(table->handler,
				 "quotes make one row of lines %" PRIu64 " to %" PRIu64
				 "; --no-quotes reads them as plain text",
				 table->long_row_line, table->long_row_end);
		return 0;
	}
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

/* Stops if two ids differ only in the spaces round them, which are otherwise dropped. */
static int check_id_spaces(struct table *table, struct error *err)
{
	if (table->options.spaces || !table->id_padding_varies)
		return 0;

	json_auto_t *written = json_object(); /* each id as it is written, by its trimmed form */
	if (!written)
		return error_nomem(err);
	table->options.spaces = SPACES_KEEP;

	int rc = table_rewind(table, true, table->dialect.quotes, err);
	table->options.spaces = SPACES_UNKNOWN;
	if (table->dialect.has_header && (rc > 0 || rc == -EINVAL))
		rc = row_reader_next(&table->rows, err);
	for (; rc > 0 || rc == -EINVAL; rc = row_reader_next(&table->rows, err)) {
		struct span id = row_reader_cell(&table->rows, table->columns.id);
		struct span key = span_trim(id);
		const json_t *other = json_object_getn(written, key.data, key.size);

		if (rc < 0 || key.size == 0)
			continue;
		table->handler->location = (struct location){.line = table->rows.line};
		if (other && !span_equal(json_tree_string(other), id))
			return error_set(
				err, EINVAL,
				"the id differs from an earlier one only in the spaces round it; settle it with --spaces keep or --spaces drop");
		if (json_object_setn_new_nocheck(written, key.data, key.size,
						 json_stringn_nocheck(id.data, id.size)) < 0)
			return error_nomem(err);
	}
	return rc;
}

/* Without a header, the first row sets the shape, and the collection's dimension with it. */
static int check_first_row(struct table *table, struct error *err)
{
	if (table->dialect.has_counts && table->dialect.promised_rows != table->row_count)
		row_handler_note(table->handler,
				 "the first line promises %" PRIu64 " rows, and %" PRIu64
				 " follow it",
				 table->dialect.promised_rows, table->row_count);
	if (!table->dialect.has_counts && !table->options.no_header &&
	    table->dialect.promised_rows && table->dialect.promised_rows + 1 == table->row_count) {
		table->handler->location = (struct location){.line = table->dialect.first_line};
		return error_set(
			err, EINVAL,
			"this row could be a vector, or the numbers of rows and of values; give --no-header, or remove it, as with `tail -n +2`");
	}
	if (table->dialect.has_header || table->broken_rows < 2 ||
	    table->broken_rows + 1 != table->row_count)
		return 0;
	table->handler->location = (struct location){.line = table->dialect.first_line};
	return error_set(
		err, EINVAL,
		"no other row fits the %zu cells of this one; remove it if it is not data, as with `tail -n +2`, or give --delimiter",
		table->columns.needed);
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
	table_begin_pass(table, input, handler);
	if (input_make_seekable(input, err) < 0 ||
	    dialect_find(input, options, handler, &table->dialect, err) < 0)
		return error_result(err);
	if (table->dialect.has_words && !options->column[ROLE_ID])
		table->options.column[ROLE_ID] = "1";
	if (table_rewind(table, true, table->dialect.quotes, err) < 0 ||
	    columns_find(&table->columns, &table->rows, table->dialect.has_header, options, handler,
			 err) < 0 ||
	    column_types_create(&table->columns, options, &table->types, err) < 0 ||
	    totals_init(&table->totals, &table->columns, err) < 0)
		return error_result(err);
	table_begin_pass(table, input, handler);
	if (table_for_each_row(table, scan_row, err) < 0 || check_first_row(table, err) < 0 ||
	    check_quotes(table, err) < 0 || check_id_spaces(table, err) < 0)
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
