/* Reads records from JSON: one after another, in any layout, or in arrays. */
#include "tools/import/json/chroma_get.h"
#include "tools/import/json/json_reshape.h"
#include "tools/import/json/json_scan.h"

struct json_import {
	struct scanner scanner;
	struct buffer value;
	const struct read_options *options;
	struct row_handler *handler;
	bool needs_reshaping; /* the last record did, so the next probably does */
	bool noted;
};

static void json_import_finish(struct json_import *reader)
{
	scanner_finish(&reader->scanner);
	buffer_finish(&reader->value);
}

static int parse_reshaped(struct json_import *reader, struct record *record, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer reshaped = {0};
	int moved = json_reshape(buffer_span(&reader->value), reader->options, &reshaped, err);
	int rc = moved < 0 ? moved : record_parse(buffer_span(&reshaped), record, err);

	if (rc < 0)
		return rc;
	if (moved && !reader->noted)
		row_handler_note(reader->handler,
				 "members other than the id, text and vector become metadata");
	reader->noted |= moved > 0;
	reader->needs_reshaping = moved > 0;
	return 0;
}

static int parse(struct json_import *reader, struct record *record, struct error *err)
{
	const char *const *flags = reader->options->column;
	struct span value = buffer_span(&reader->value);

	if (json_scan_check(value, &reader->handler->location, err) < 0)
		return error_result(err);
	if (value.data[0] == '[')
		return record_parse(value, record, err);
	if (value.data[0] != '{')
		return error_set(err, EINVAL, "a record is a JSON object or an array of numbers");
	if (!reader->needs_reshaping && !flags[ROLE_ID] && !flags[ROLE_TEXT] &&
	    !flags[ROLE_VECTOR]) {
		int rc = record_parse(value, record, err);
		bool id_ignored = rc == 0 && !record->id.data && strstr(value.data, "\"id\"");

		if (rc != -EINVAL && !id_ignored)
			return rc;
		record_finish(record);
		*record = (struct record){0};
	}
	return parse_reshaped(reader, record, err);
}

static int deliver(struct json_import *reader, struct error *err)
{
	CLEANUP(record_finish) struct record record = {0};

	return row_handler_deliver(reader->handler, parse(reader, &record, err), &record, err);
}

static void begin_value(struct json_import *reader)
{
	json_scan_peek(&reader->scanner);
	reader->handler->location.line = reader->scanner.line;
	reader->handler->location.column = scanner_column(&reader->scanner);
	buffer_truncate(&reader->value, 0);
}

/*
 * Reads a top-level array of records. Unbalanced brackets or quotes end the whole file, since the
 * start of the next element cannot then be found.
 */
static int read_array(struct json_import *reader, struct error *err)
{
	for (bool first = true;;) {
		int rc = json_scan_next_item(&reader->scanner, ']', &first, err);

		begin_value(reader);
		if (rc <= 0)
			return rc;
		reader->handler->location.row++;
		if (json_scan_value(&reader->scanner, &reader->value, err) < 0 ||
		    deliver(reader, err) < 0)
			return error_result(err);
	}
}

/* Goes to the next line that could begin a record: not an indented one, nor a closing bracket. */
static void skip_broken_record(struct scanner *scanner, uint64_t line)
{
	for (; scanner_peek(scanner) != SCANNER_END; scanner_advance(scanner))
		if (scanner->line > line && scanner_column(scanner) == 1 &&
		    !strchr(" \t\r\n}]", scanner_peek(scanner)))
			break;
}

static int read_top_value(struct json_import *reader, struct error *err)
{
	struct scanner *scanner = &reader->scanner;
	int rc;

	begin_value(reader);
	if (json_scan_accept(scanner, '{')) {
		rc = json_scan_record(scanner, '{', &reader->value, err);
	} else if (json_scan_accept(scanner, '[')) {
		int next = json_scan_peek(scanner);

		if (next == '{' || next == '[' || next == ']')
			return read_array(reader, err);
		rc = json_scan_record(scanner, '[', &reader->value, err);
	} else {
		rc = error_set(
			err, EINVAL,
			"not valid JSON: expected { or [, with no comment, code fence or other text between records");
	}
	reader->handler->location.row++;
	if (rc == 0) {
		json_scan_accept(scanner, ',');
		return deliver(reader, err);
	}
	if (row_handler_deliver(reader->handler, rc, NULL, err) < 0)
		return error_result(err);
	skip_broken_record(scanner, reader->handler->location.line);
	return 0;
}

int read_json(struct input *input, const struct read_options *options, struct row_handler *handler,
	      struct error *err)
{
	CLEANUP(json_import_finish)
	struct json_import reader = {.options = options, .handler = handler};
	int rc = chroma_get_detect(input, err);

	if (rc != 0)
		return rc < 0 ? rc : chroma_get_read(input, handler, err);
	input_begin_pass(input, false);
	scanner_init(&reader.scanner, input, NULL);
	while (rc == 0 && json_scan_peek(&reader.scanner) != SCANNER_END)
		rc = read_top_value(&reader, err);
	return rc < 0 ? rc : scanner_check(&reader.scanner, err);
}
