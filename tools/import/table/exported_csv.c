#include "tools/import/table/exported_csv.h"

#include "store/format/json/cursor.h"
#include "store/format/json/grammar.h"
#include "store/format/json/json.h"
#include "tools/import/reader/numeral.h"
#include "tools/import/table/row_reader.h"

#include <utf8proc.h>

#define APOSTROPHE '\''

/* The members of a record, in their canonical order. */
static const struct {
	const char *name;
	bool is_text;
} columns[] = {
	{"id", true},  {"document", true},   {"metadata", false},
	{"uri", true}, {"embedding", false}, {"passages", false},
};

void exported_csv_add_header(struct buffer *out)
{
	/* Without a byte-order mark, Excel does not take the file for UTF-8. */
	buffer_add_text(out, "\xEF\xBB\xBF");
	for (size_t i = 0; i < COUNT_OF(columns); i++)
		buffer_printf(out, "%s%c", columns[i].name, i + 1 < COUNT_OF(columns) ? ',' : '\n');
}

static bool has_control(struct span text)
{
	for (size_t i = 0; i < text.size; i++)
		if ((unsigned char)text.data[i] < ' ' && text.data[i] != '\n' &&
		    text.data[i] != '\t')
			return true;
	return false;
}

static bool needs_apostrophe(struct span text)
{
	/* In East Asian locales, a formula may also start with the full-width signs. */
	static const int32_t starts[] = {'=',  '+',  '-',    '@',    APOSTROPHE, ' ',
					 '\t', '\n', 0xff1d, 0xff0b, 0xff0d,	 0xff20};
	int32_t first = 0;

	utf8proc_iterate((const uint8_t *)text.data, (ssize_t)text.size, &first);
	for (size_t i = 0; i < COUNT_OF(starts); i++)
		if (first == starts[i])
			return true;
	return text.size == 0;
}

static void add_quoted(struct buffer *out, struct span cell)
{
	size_t most = 2 * cell.size + 2;
	char *room = buffer_reserve(out, most);

	if (room)
		buffer_advance(out, csv_write(room, most, cell.data, cell.size));
}

static int add_text_cell(struct buffer *out, struct span json, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	CLEANUP(buffer_finish) struct buffer cell = {0};
	struct cursor cursor = cursor_of(json);

	if (cursor_read_string(&cursor, &text, err) < 0)
		return error_result(err);

	bool is_json = has_control(buffer_span(&text));
	buffer_add_text(&cell, is_json || needs_apostrophe(buffer_span(&text)) ? "'" : "");
	buffer_add_span(&cell, is_json ? json : buffer_span(&text));
	add_quoted(out, buffer_span(&cell));
	return buffer_check(&cell, err);
}

int exported_csv_add_row(struct buffer *out, struct span record, struct error *err)
{
	struct span values[COUNT_OF(columns)] = {0};
	struct cursor cursor = cursor_of(record);
	size_t start = out->size;

	for (cursor_accept(&cursor, '{'); cursor_next(&cursor);) {
		struct span key = cursor_take_key(&cursor);
		struct span value = cursor_take(&cursor);

		for (size_t i = 0; i < COUNT_OF(columns) && key.size >= 2; i++)
			if (span_equal((struct span){key.data + 1, key.size - 2},
				       span_of(columns[i].name)))
				values[i] = value;
	}
	for (size_t i = 0; i < COUNT_OF(columns); i++) {
		if (values[i].data && !columns[i].is_text)
			add_quoted(out, values[i]);
		else if (values[i].data && add_text_cell(out, values[i], err) < 0)
			return error_result(err);
		buffer_add_text(out, i + 1 < COUNT_OF(columns) ? "," : "\n");
	}
	if (out->size - start > ROW_LIMIT)
		return error_set(
			err, EFBIG,
			"the record %s needs a row of over %zu MiB, which could not be imported; export to .jsonl",
			label_of(values[0]).text, ROW_LIMIT >> 20);
	return buffer_check(out, err);
}

/* The delimiter, or NUL for another header. A spreadsheet may have saved the file in its own way.
 */
static char read_header(const struct input *input)
{
	struct span head = input_text_head(input);
	char delimiter = '\0';

	for (size_t i = 0; i < COUNT_OF(columns); i++) {
		const char *ends = i + 1 < COUNT_OF(columns) ? ",;\t" : "\r\n";
		bool is_quoted = span_skip(&head, "\"");

		if (!span_skip(&head, columns[i].name) || (is_quoted && !span_skip(&head, "\"")) ||
		    head.size == 0 || !head.data[0] || !strchr(ends, head.data[0]))
			return '\0';
		if (i == 0)
			delimiter = head.data[0];
		head = (struct span){head.data + 1, head.size - 1};
	}
	return delimiter;
}

bool exported_csv_recognise(const struct input *input, const struct read_options *options)
{
	for (size_t role = 0; role < ROLE_METADATA; role++)
		if (options->column[role])
			return false;
	return !options->no_header && !options->no_quotes && options->header_line <= 1 &&
	       !options->metadata_column && !options->flatten && !options->vectors_beside &&
	       read_header(input);
}

static int add_member(struct buffer *json, size_t column, struct span cell, struct error *err)
{
	bool is_text = columns[column].is_text;

	if (utf8_valid_prefix(cell) < cell.size)
		return error_set(err, EILSEQ, NOT_UTF8);
	if (is_text && span_skip(&cell, "'"))
		is_text = cell.size == 0 || cell.data[0] != '"';
	buffer_printf(json, "%s\"%s\":", json->size > 1 ? "," : "", columns[column].name);
	if (is_text) {
		json_add_string(json, cell);
		return 0;
	}
	buffer_add_span(json, cell);
	return grammar_check(cell, err);
}

static int make_record(const struct row_reader *rows, const struct read_options *options,
		       struct location *location, struct record *record, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer json = {0};

	if (row_reader_width(rows) > COUNT_OF(columns) || rows->count < COUNT_OF(columns))
		return error_set(err, EINVAL,
				 "the row has %zu cells, but the table has %zu columns",
				 rows->count, COUNT_OF(columns));
	buffer_add_text(&json, "{");
	for (size_t i = 0; i < COUNT_OF(columns); i++) {
		struct span cell = row_reader_cell(rows, i);

		if (cell.size == 0 || read_options_ignore(options, span_of(columns[i].name)))
			continue;
		if (add_member(&json, i, cell, err) < 0) {
			location->column = i + 1;
			return error_prefix(err, "in \"%s\", ", columns[i].name);
		}
	}
	buffer_add_text(&json, "}");
	return json.failed ? error_nomem(err) : record_parse(buffer_span(&json), record, err);
}

int read_exported_csv(struct input *input, const struct read_options *options,
		      struct row_handler *handler, struct error *err)
{
	CLEANUP(row_reader_finish) struct row_reader rows;

	row_reader_init(&rows, input, read_header(input), true);
	row_reader_keep_spaces(&rows);
	input_begin_pass(input, false);
	if (row_reader_next(&rows, err) < 0)
		return error_result(err);
	for (uint64_t row = 1;; row++) {
		CLEANUP(record_finish) struct record record = {0};
		int rc = row_reader_next(&rows, err);

		if (rc == 0)
			return 0;
		handler->location = (struct location){.row = row, .line = rows.line};
		if (rc < 0 && rc != -EINVAL)
			return rc;
		if (rc > 0)
			rc = make_record(&rows, options, &handler->location, &record, err);
		if (row_handler_deliver(handler, rc, &record, err) < 0)
			return error_result(err);
	}
}
