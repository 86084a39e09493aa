#include "tools/import/json/json_scan.h"

#include "store/format/json/grammar.h"
#include "store/format/json/text.h"
#include "store/format/json/words.h"
#include "tools/import/reader/nonfinite.h"

int json_scan_peek(struct scanner *scanner)
{
	while (is_blank((char)scanner_peek(scanner)))
		scanner_advance(scanner);
	return scanner_peek(scanner);
}

bool json_scan_accept(struct scanner *scanner, char token)
{
	if (json_scan_peek(scanner) != token)
		return false;
	scanner_advance(scanner);
	return true;
}

static int fail(struct scanner *scanner, const char *expected, struct error *err)
{
	if (scanner_check(scanner, err) < 0)
		return error_result(err);
	if (scanner_peek(scanner) == SCANNER_END)
		return error_set(err, EINVAL,
				 "the JSON is cut short: the file ends inside a value");
	if (scanner_peek(scanner) == '\'')
		return error_set(
			err, EINVAL,
			"single quotes are Python's, not JSON's; write the file with json.dump");
	return error_set(err, EINVAL, "not valid JSON: expected %s", expected);
}

struct value_scan {
	size_t depth;
	bool in_string, escaped, done;
	char opener; /* 0 unless this is a record that stands by itself */
};

/* Advances through the scanner's buffered bytes, and stops at the end of the value. */
static int scan_some(struct scanner *scanner, struct value_scan *scan, struct error *err)
{
	while (scanner->at < scanner->end && !scan->done) {
		char byte = *scanner->at;

		if (scan->in_string) {
			if (byte == '\n')
				return error_set(err, EINVAL,
						 "not valid JSON: the line ends inside a string");
			scan->in_string = scan->escaped || byte != '"';
			scan->escaped = !scan->escaped && byte == '\\';
			scan->done = !scan->in_string && scan->depth == 0;
		} else if (byte == '"') {
			scan->in_string = true;
		} else if (byte == '{' || byte == '[') {
			if (byte == scan->opener && scanner_column(scanner) == 1)
				return error_set(
					err, EINVAL,
					"the JSON is cut short: the next record begins before this one ends; if that one is inside it, name the member that holds the records with --records");
			scan->depth++;
		} else if (scan->depth == 0) {
			scan->done = byte == ',' || byte == '}' || byte == ']' || is_blank(byte);
			if (scan->done)
				break;
		} else if (byte == '}' || byte == ']') {
			scan->done = --scan->depth == 0;
		}
		if (byte == '\n')
			scanner_advance(scanner);
		else
			scanner->at++;
	}
	return 0;
}

static int take(struct scanner *scanner, struct value_scan scan, struct buffer *out,
		struct error *err)
{
	while (!scan.done) {
		if (scanner_peek(scanner) == SCANNER_END)
			return fail(scanner, "more", err);

		const char *from = scanner->at;
		int rc = scan_some(scanner, &scan, err);
		if (rc < 0)
			return rc;
		if (!out)
			continue;
		buffer_add(out, from, (size_t)(scanner->at - from));
		if (out->size > LIMIT_FILE)
			return error_set(
				err, EFBIG,
				"the record is larger than %zu MiB; if it holds the records, name that member with --records",
				LIMIT_FILE >> 20);
	}
	return out ? buffer_check(out, err) : 0;
}

int json_scan_value(struct scanner *scanner, struct buffer *out, struct error *err)
{
	int next = json_scan_peek(scanner);

	if (next == ',' || next == '}' || next == ']' || next == '\'')
		return fail(scanner, "a value", err);
	return take(scanner, (struct value_scan){0}, out, err);
}

int json_scan_record(struct scanner *scanner, char opener, struct buffer *out, struct error *err)
{
	buffer_add(out, &opener, 1);
	return take(scanner, (struct value_scan){.depth = 1, .opener = opener}, out, err);
}

int json_scan_next_item(struct scanner *scanner, char closer, bool *first, struct error *err)
{
	bool separated = *first || json_scan_accept(scanner, ',');

	*first = false;
	if (json_scan_accept(scanner, closer))
		return 0;
	return separated ? 1 : fail(scanner, "a comma", err);
}

int json_scan_next_member(struct scanner *scanner, struct buffer *key, bool *first,
			  struct error *err)
{
	int rc = json_scan_next_item(scanner, '}', first, err);

	if (rc <= 0)
		return rc;
	if (json_scan_peek(scanner) != '"')
		return fail(scanner, "a name in double quotes", err);
	buffer_truncate(key, 0);
	rc = json_scan_value(scanner, key, err);
	if (rc < 0)
		return rc;
	if (!json_scan_accept(scanner, ':'))
		return fail(scanner, "a colon", err);
	json_scan_peek(scanner);
	return 1;
}

int json_scan_check(struct span value, struct location *location, struct error *err)
{
	struct grammar grammar = {.line = location->line - 1, .column = location->column - 1};
	CLEANUP(buffer_finish) struct buffer masked = {0};
	struct error cause;

	if (grammar_check(value, &cause) == 0)
		return 0;
	if (nonfinite_mask(value, &masked, err) < 0)
		return error_result(err);

	struct span rest = buffer_span(&masked);
	if (grammar_check(rest, &cause) == 0)
		return 0;
	grammar_take(&grammar, &rest, &cause);
	location->line = grammar.line + 1;
	location->column = grammar.column + 1;
	if (utf8_valid_prefix(value) < value.size)
		return error_set(err, EILSEQ, NOT_UTF8);

	/* The caller prints the line and column, so they are cut from the message. */
	const char *reason = strstr(cause.message, ": ");
	return error_set(err, cause.code, "not valid JSON: %s",
			 reason ? reason + 2 : cause.message);
}
