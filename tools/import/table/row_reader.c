/* libcsv is given a line at a time, so that each row has a line number and CRLF reads as LF. */
#include "tools/import/table/row_reader.h"

#include "store/format/json/limits.h"
#include "tools/import/reader/numeral.h"

#include <inttypes.h>

#define CELL_LIMIT (2 * LIMIT_DIMENSION)
#define STRICT (CSV_STRICT | CSV_STRICT_FINI)

static int is_padding(unsigned char byte)
{
	return byte == ' ';
}

void row_reader_init(struct row_reader *reader, struct input *input, char delimiter, bool quotes)
{
	*reader = (struct row_reader){0};
	scanner_init(&reader->scanner, input, NULL);
	csv_init(&reader->parser, STRICT);
	csv_set_delim(&reader->parser, (unsigned char)delimiter);
	csv_set_space_func(&reader->parser, is_padding);
	csv_set_blk_size(&reader->parser, 1 << 16);
	if (!quotes)
		csv_set_quote(&reader->parser, 0xFF); /* never in UTF-8 */
}

static int is_never_padding(unsigned char byte)
{
	return 0;
}

void row_reader_keep_spaces(struct row_reader *reader)
{
	csv_set_space_func(&reader->parser, is_never_padding);
}

void row_reader_finish(struct row_reader *reader)
{
	scanner_finish(&reader->scanner);
	csv_free(&reader->parser);
	buffer_finish(&reader->text);
	buffer_finish(&reader->cells);
	buffer_finish(&reader->ends);
}

struct span row_reader_cell(const struct row_reader *reader, size_t index)
{
	const size_t *ends = (const size_t *)reader->ends.data;

	if (index >= reader->count)
		return span_of("");
	size_t start = index ? ends[index - 1] : 0;
	return (struct span){reader->cells.data + start, ends[index] - start};
}

struct span row_reader_trimmed(const struct row_reader *reader, size_t index)
{
	return span_trim(row_reader_cell(reader, index));
}

size_t row_reader_width(const struct row_reader *reader)
{
	size_t width = reader->count;

	while (width && row_reader_trimmed(reader, width - 1).size == 0)
		width--;
	return width;
}

static void end_cell(void *data, size_t size, void *context)
{
	struct row_reader *reader = context;

	if ((size == 0 && csv_get_delim(&reader->parser) == ' ') || reader->count > CELL_LIMIT)
		return;
	buffer_add(&reader->cells, data, size);
	buffer_add(&reader->ends, &reader->cells.size, sizeof(size_t));
	reader->count++;
}

static void end_row(int terminator, void *context)
{
	((struct row_reader *)context)->complete = true;
}

static int bad_quotes(struct row_reader *reader, const char *cause, struct error *err)
{
	csv_set_opts(&reader->parser, 0);
	csv_fini(&reader->parser, NULL, NULL, NULL);
	csv_set_opts(&reader->parser, STRICT);
	error_fill(
		err, EINVAL,
		"%s; write a quote inside quotes as \"\", or give --no-quotes if quotes are plain text",
		cause);
	if (reader->last_line > reader->line)
		error_prepend(err, "the row runs on to line %" PRIu64 ", and ", reader->last_line);
	return error_result(err);
}

static int feed(struct row_reader *reader, struct span text, struct error *err)
{
	struct csv_parser *parser = &reader->parser;

	for (;;) {
		size_t used = csv_parse(parser, text.data, text.size, end_cell, end_row, reader);

		if (used >= text.size)
			return 0;
		if (csv_error(parser) != CSV_EPARSE)
			return error_nomem(err);
		if (parser->quoted)
			return bad_quotes(reader, "text follows a closing quote", err);
		/*
		 * A quote in an unquoted cell, as in 5", is plain text: parse that one byte
		 * leniently.
		 */
		csv_set_opts(parser, 0);
		size_t taken = csv_parse(parser, text.data + used, 1, end_cell, end_row, reader);
		csv_set_opts(parser, STRICT);
		text = (struct span){text.data + used + taken, text.size - used - taken};
	}
}

/* A table that was copied from a chat or a README comes between lines such as ```csv. */
static bool is_blank_or_fence(struct span line)
{
	line = span_trim(line);
	if (span_skip(&line, "```") && !span_skip(&line, "csv"))
		span_skip(&line, "tsv");
	return line.size == 0;
}

static int read_row(struct row_reader *reader, struct error *err)
{
	size_t size = 0;

	reader->count = 0;
	reader->complete = false;
	reader->line = reader->scanner.line;
	buffer_truncate(&reader->cells, 0);
	buffer_truncate(&reader->ends, 0);
	while (!reader->complete) {
		int end = scanner_read_line(&reader->scanner, &reader->text, ROW_LIMIT, err);

		if (end <= 0)
			return end < 0 || !size
				       ? end
				       : bad_quotes(reader, "a quote is never closed", err);
		reader->last_line = reader->scanner.line - 1;
		if (!size && is_blank_or_fence(buffer_span(&reader->text)))
			return 1;
		size += reader->text.size + 1;
		if (size > ROW_LIMIT)
			return error_set(err, EFBIG,
					 "the row is larger than %zu MiB; is a quote not closed?",
					 ROW_LIMIT >> 20);
		if (feed(reader, buffer_span(&reader->text), err) < 0 ||
		    feed(reader, span_of(end == '\r' ? "\r" : "\n"), err) < 0)
			return error_result(err);
	}
	if (reader->count > CELL_LIMIT)
		return error_set(err, EINVAL, "the row has more than %zu cells", CELL_LIMIT);
	return buffer_check(&reader->cells, err) < 0 || buffer_check(&reader->ends, err) < 0
		       ? -ENOMEM
		       : 1;
}

int row_reader_next(struct row_reader *reader, struct error *err)
{
	int rc;

	do
		rc = read_row(reader, err);
	while (rc > 0 && row_reader_width(reader) == 0);
	return rc;
}

int row_reader_is_last(const struct row_reader *reader, struct input *input, struct error *err)
{
	CLEANUP(row_reader_finish) struct row_reader ahead;
	struct scanner_position position = scanner_tell(&reader->scanner);

	row_reader_init(&ahead, input, (char)reader->parser.delim_char, false);
	scanner_init(&ahead.scanner, input, &position);

	int rc = row_reader_next(&ahead, err);
	return rc < 0 && rc != -EINVAL ? rc : rc == 0;
}

bool row_reader_was_quoted(const struct row_reader *reader, size_t index)
{
	struct span cell = row_reader_cell(reader, index), line = buffer_span(&reader->text);

	if (cell.size == 0 || memchr(cell.data, '"', cell.size))
		return false;

	const char *at = memmem(line.data, line.size, cell.data, cell.size);
	return at && at > line.data && at[-1] == '"' && at[cell.size] == '"';
}

size_t row_reader_padding(const struct row_reader *reader, size_t index)
{
	struct span cell = row_reader_cell(reader, index);
	const char *line = reader->text.data, *end = line + reader->text.size;
	char delimiter = (char)reader->parser.delim_char;

	if (cell.size == 0 || delimiter == ' ')
		return 0;
	for (const char *start = line; start < end;) {
		const char *next = memchr(start, delimiter, (size_t)(end - start));
		struct span written = {start, (size_t)((next ? next : end) - start)};
		struct span bare = span_trim(written);

		if (span_equal(bare, cell))
			return (size_t)(bare.data - start) << 16 | (written.size - bare.size);
		start += written.size + 1;
	}
	return 0;
}
