/* Reads records from JSON: one after another, in any layout, or in arrays. */
#include "tools/import/json/json_get.h"
#include "tools/import/json/json_reshape.h"
#include "tools/import/json/json_scan.h"

struct json_reader {
	struct scanner scanner;
	struct buffer value;
	const struct read_options *options;
	struct intake *intake;
	bool foreign; /* the last record had to be reshaped, so the next will too */
	bool noted;
};

static void json_reader_finish(struct json_reader *reader)
{
	scanner_finish(&reader->scanner);
	buffer_finish(&reader->value);
}

static int parse_foreign(struct json_reader *reader, struct record *record, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer reshaped = {0};
	int moved = json_reshape(buffer_span(&reader->value), reader->options, &reshaped, err);
	int rc = moved < 0 ? moved : record_parse(buffer_span(&reshaped), record, err);

	if (rc < 0)
		return rc;
	if (moved && !reader->noted)
		intake_note(reader->intake,
			    "members other than the id, text and vector become metadata");
	reader->noted |= moved > 0;
	reader->foreign = moved > 0;
	return 0;
}

static int parse(struct json_reader *reader, struct record *record, struct error *err)
{
	const char *const *flags = reader->options->column;
	struct span value = buffer_span(&reader->value);

	if (json_check(value, &reader->intake->place, err) < 0)
		return error_result(err);
	if (value.data[0] == '[')
		return record_parse(value, record, err);
	if (value.data[0] != '{')
		return error_set(err, EINVAL, "a record is a JSON object or an array of numbers");
	if (!reader->foreign && !flags[ROLE_ID] && !flags[ROLE_TEXT] && !flags[ROLE_VECTOR]) {
		int rc = record_parse(value, record, err);
		bool id_ignored = rc == 0 && !record->id.data && strstr(value.data, "\"id\"");

		if (rc != -EINVAL && !id_ignored)
			return rc;
		record_finish(record);
		*record = (struct record){0};
	}
	return parse_foreign(reader, record, err);
}

static int deliver(struct json_reader *reader, struct error *err)
{
	CLEANUP(record_finish) struct record record = {0};

	return intake_deliver(reader->intake, parse(reader, &record, err), &record, err);
}

static void begin_value(struct json_reader *reader)
{
	json_peek(&reader->scanner);
	reader->intake->place.line = reader->scanner.line;
	reader->intake->place.column = scanner_column(&reader->scanner);
	buffer_truncate(&reader->value, 0);
}

/* Nothing tells where the next element begins once brackets or quotes are out of balance. */
static int read_array(struct json_reader *reader, struct error *err)
{
	for (bool first = true;;) {
		int rc = json_next_item(&reader->scanner, ']', &first, err);

		begin_value(reader);
		if (rc <= 0)
			return rc;
		reader->intake->place.row++;
		if (json_take(&reader->scanner, &reader->value, err) < 0 ||
		    deliver(reader, err) < 0)
			return error_result(err);
	}
}

/* Goes to the next line that could begin a record: not an indented one, nor a closing bracket. */
static void skip_broken_record(struct scanner *scanner, uint64_t line)
{
	for (int next; (next = scanner_peek(scanner)) != SCANNER_END; scanner_advance(scanner))
		if (scanner->line > line && scanner_column(scanner) == 1 &&
		    !strchr(" \t\r\n}]", next))
			break;
}

static int read_top_value(struct json_reader *reader, struct error *err)
{
	struct scanner *scanner = &reader->scanner;
	int rc;

	begin_value(reader);
	if (json_accept(scanner, '{')) {
		rc = json_take_record(scanner, '{', &reader->value, err);
	} else if (json_accept(scanner, '[')) {
		int next = json_peek(scanner);

		if (next == '{' || next == '[' || next == ']')
			return read_array(reader, err);
		rc = json_take_record(scanner, '[', &reader->value, err);
	} else {
		rc = error_set(
			err, EINVAL,
			"not valid JSON: expected { or [, with no comment, code fence or other text between records");
	}
	reader->intake->place.row++;
	if (rc == 0) {
		json_accept(scanner, ',');
		return deliver(reader, err);
	}
	if (intake_deliver(reader->intake, rc, NULL, err) < 0)
		return error_result(err);
	skip_broken_record(scanner, reader->intake->place.line);
	return 0;
}

int read_json(struct input *input, const struct read_options *options, struct intake *intake,
	      struct error *err)
{
	CLEANUP(json_reader_finish)
	struct json_reader reader = {.options = options, .intake = intake};
	int rc = json_get_detect(input, err);

	if (rc != 0)
		return rc < 0 ? rc : json_get_read(input, intake, err);
	input_begin_pass(input, false);
	scanner_init(&reader.scanner, input, NULL);
	while (rc == 0 && json_peek(&reader.scanner) != SCANNER_END)
		rc = read_top_value(&reader, err);
	return rc < 0 ? rc : scanner_check(&reader.scanner, err);
}
