/* Reads records from JSON: one after another, in any layout, in arrays, or where --records says. */
#include "store/format/json/cursor.h"
#include "store/format/json/limits.h"
#include "tools/import/json/chroma_get.h"
#include "tools/import/json/json_advice.h"
#include "tools/import/json/json_reshape.h"
#include "tools/import/json/json_scan.h"

#include <inttypes.h>

struct json_import {
	struct scanner scanner;
	struct buffer value;
	const struct read_options *options;
	struct row_handler *handler;
	struct json_reshaper reshaper;
};

static void json_import_finish(struct json_import *reader)
{
	scanner_finish(&reader->scanner);
	buffer_finish(&reader->value);
	json_reshaper_finish(&reader->reshaper);
}

/* A value that `stands_alone`, outside any array, may be a wrapper of records and not one itself.
 */
static int parse(struct json_import *reader, struct span key, bool stands_alone,
		 struct record *record, struct error *err)
{
	struct span value = buffer_span(&reader->value);

	if (json_scan_check(value, &reader->handler->location, err) < 0)
		return error_result(err);

	int rc = json_reshape(&reader->reshaper, value, key, record, err);
	if (!stands_alone)
		return rc;
	/* A map from words to vectors reads as one record if a word happens to be "vector". */
	if (rc == 0 && !record->id.data && !reader->options->column[ROLE_VECTOR] &&
	    json_is_vector_map(value, 3))
		rc = error_set(err, ENOTUNIQ, "the object has several vectors");
	if (is_bad_row(rc))
		json_advise(value, reader->options, err);
	return rc < 0 ? error_result(err) : 0;
}

static int deliver(struct json_import *reader, struct span key, bool stands_alone,
		   struct error *err)
{
	CLEANUP(record_finish) struct record record = {0};
	int rc = parse(reader, key, stands_alone, &record, err);

	return row_handler_deliver(reader->handler, rc, &record, err);
}

static void begin_value(struct json_import *reader)
{
	json_scan_peek(&reader->scanner);
	reader->handler->location.line = reader->scanner.line;
	reader->handler->location.column = scanner_column(&reader->scanner);
	buffer_truncate(&reader->value, 0);
}

/*
 * Reads an array of records. Unbalanced brackets or quotes end the whole file, since the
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
		    deliver(reader, (struct span){0}, false, err) < 0)
			return error_result(err);
	}
}

/* As json_scan_next_member, but `name` is unescaped. */
static int next_member(struct json_import *reader, struct buffer *name, bool *first,
		       struct error *err)
{
	int rc = json_scan_next_member(&reader->scanner, &reader->value, first, err);
	struct cursor cursor = cursor_of(buffer_span(&reader->value));

	if (rc > 0 && cursor_read_string(&cursor, name, err) < 0)
		rc = error_result(err);
	begin_value(reader);
	return rc;
}

/* Reads an object whose members are records, with their names as ids. */
static int read_map(struct json_import *reader, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer name = {0};

	for (bool first = true;;) {
		int rc = next_member(reader, &name, &first, err);

		if (rc <= 0)
			return rc;
		reader->handler->location.row++;
		if (json_scan_value(&reader->scanner, &reader->value, err) < 0 ||
		    deliver(reader, buffer_span(&name), false, err) < 0)
			return error_result(err);
	}
}

/*
 * Passes over the next value, and reads the records at `path` in it. The path goes through each
 * element of an array. Returns 1 if it led to an array or an object.
 */
static int read_at_path(struct json_import *reader, struct span path, size_t depth,
			struct error *err)
{
	CLEANUP(buffer_finish) struct buffer name = {0};
	struct scanner *scanner = &reader->scanner;
	bool is_array = json_scan_accept(scanner, '[');
	int found = 0;

	if (!is_array && !json_scan_accept(scanner, '{'))
		return json_scan_value(scanner, NULL, err);
	if (depth > LIMIT_NESTING)
		return error_set(err, EFBIG, "the JSON has more than %d levels of nesting",
				 LIMIT_NESTING);
	if (path.size == 0) {
		int rc = is_array ? read_array(reader, err) : read_map(reader, err);

		return rc < 0 ? rc : 1;
	}
	for (bool first = true;;) {
		struct span rest = path;
		int rc = is_array ? json_scan_next_item(scanner, ']', &first, err)
				  : next_member(reader, &name, &first, err);

		if (rc <= 0)
			return rc < 0 ? rc : found;
		if (is_array || path_skip(&rest, buffer_span(&name)))
			rc = read_at_path(reader, rest, depth + 1, err);
		else
			rc = json_scan_value(scanner, NULL, err);
		if (rc == 0 && is_array)
			row_handler_note(reader->handler,
					 "an element that ends on line %" PRIu64
					 " has nothing for --records, and is left out",
					 scanner->line);
		if (rc < 0)
			return rc;
		found |= rc;
	}
}

/* Reads the records that --records finds in one top-level value. */
static int read_wrapper(struct json_import *reader, struct error *err)
{
	const char *path = reader->options->records;
	struct location *location = &reader->handler->location;

	begin_value(reader);

	struct location start = *location;
	int rc = read_at_path(reader, span_of(path + (*path == '.')), 0, err);
	if (rc < 0)
		return rc;
	json_scan_accept(&reader->scanner, ',');
	if (rc > 0)
		return 0;
	*location = start;
	location->row++;
	error_fill(err, EINVAL, "--records %.200s leads to no array or object here", path);
	return reader->handler->reject(reader->handler, err);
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
		return deliver(reader, (struct span){0}, true, err);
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
	int rc = options->records ? 0 : chroma_get_detect(input, err);

	if (rc != 0)
		return rc < 0 ? rc : chroma_get_read(input, options, handler, err);
	json_reshaper_init(&reader.reshaper, options, handler);
	input_begin_pass(input, false);
	scanner_init(&reader.scanner, input, NULL);
	while (rc == 0 && json_scan_peek(&reader.scanner) != SCANNER_END)
		rc = options->records ? read_wrapper(&reader, err) : read_top_value(&reader, err);
	return rc < 0 ? rc : scanner_check(&reader.scanner, err);
}
