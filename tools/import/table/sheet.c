/* libcsv is given a line at a time, so that each row has a line number and CRLF reads as LF. */
#include "tools/import/table/sheet.h"

#include "store/forms/limits.h"
#include "tools/import/table/numeral.h"

#define ROW_LIMIT ((size_t)16 << 20)
#define CELL_LIMIT (2 * LIMIT_DIMENSION)
#define STRICT (CSV_STRICT | CSV_STRICT_FINI)

static int is_padding(unsigned char byte)
{
	return byte == ' ';
}

void sheet_init(struct sheet *sheet, struct input *input, char delimiter, bool quotes)
{
	*sheet = (struct sheet){0};
	scanner_init(&sheet->scanner, input, NULL);
	csv_init(&sheet->parser, STRICT);
	csv_set_delim(&sheet->parser, (unsigned char)delimiter);
	csv_set_space_func(&sheet->parser, is_padding);
	csv_set_blk_size(&sheet->parser, 1 << 16);
	if (!quotes)
		csv_set_quote(&sheet->parser, 0xFF); /* never in UTF-8 */
}

void sheet_finish(struct sheet *sheet)
{
	scanner_finish(&sheet->scanner);
	csv_free(&sheet->parser);
	buffer_finish(&sheet->text);
	buffer_finish(&sheet->cells);
	buffer_finish(&sheet->ends);
}

struct span sheet_cell(const struct sheet *sheet, size_t index)
{
	const size_t *ends = (const size_t *)sheet->ends.data;

	if (index >= sheet->count)
		return span_of("");
	size_t start = index ? ends[index - 1] : 0;
	return (struct span){sheet->cells.data + start, ends[index] - start};
}

struct span sheet_trimmed(const struct sheet *sheet, size_t index)
{
	return span_trim(sheet_cell(sheet, index));
}

size_t sheet_width(const struct sheet *sheet)
{
	size_t width = sheet->count;

	while (width && sheet_trimmed(sheet, width - 1).size == 0)
		width--;
	return width;
}

static void end_cell(void *data, size_t size, void *context)
{
	struct sheet *sheet = context;

	if ((size == 0 && csv_get_delim(&sheet->parser) == ' ') || sheet->count > CELL_LIMIT)
		return;
	buffer_add(&sheet->cells, data, size);
	buffer_add(&sheet->ends, &sheet->cells.size, sizeof(size_t));
	sheet->count++;
}

static void end_row(int terminator, void *context)
{
	((struct sheet *)context)->complete = true;
}

static int bad_quotes(struct sheet *sheet, const char *cause, struct error *err)
{
	csv_set_opts(&sheet->parser, 0);
	csv_fini(&sheet->parser, NULL, NULL, NULL);
	csv_set_opts(&sheet->parser, STRICT);
	return error_set(
		err, EINVAL,
		"%s; write a quote inside quotes as \"\", or give --no-quotes if quotes are plain text",
		cause);
}

static int feed(struct sheet *sheet, struct span text, struct error *err)
{
	struct csv_parser *parser = &sheet->parser;

	for (;;) {
		size_t used = csv_parse(parser, text.data, text.size, end_cell, end_row, sheet);

		if (used >= text.size)
			return 0;
		if (csv_error(parser) != CSV_EPARSE)
			return error_nomem(err);
		if (parser->quoted)
			return bad_quotes(sheet, "text follows a closing quote", err);
		/* Strictness is wanted only inside quotes: 5" in a bare cell is plain enough. */
		csv_set_opts(parser, 0);
		size_t taken = csv_parse(parser, text.data + used, 1, end_cell, end_row, sheet);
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

static int read_row(struct sheet *sheet, struct error *err)
{
	size_t size = 0;

	sheet->count = 0;
	sheet->complete = false;
	sheet->line = sheet->scanner.line;
	buffer_truncate(&sheet->cells, 0);
	buffer_truncate(&sheet->ends, 0);
	while (!sheet->complete) {
		int end = scanner_read_line(&sheet->scanner, &sheet->text, ROW_LIMIT, err);

		if (end <= 0)
			return end < 0 || !size ? end
						: bad_quotes(sheet, "a quote is never closed", err);
		if (!size && is_blank_or_fence(buffer_span(&sheet->text)))
			return 1;
		size += sheet->text.size + 1;
		if (size > ROW_LIMIT)
			return error_set(err, EFBIG,
					 "the row is larger than %zu MiB; is a quote not closed?",
					 ROW_LIMIT >> 20);
		if (feed(sheet, buffer_span(&sheet->text), err) < 0 ||
		    feed(sheet, span_of(end == '\r' ? "\r" : "\n"), err) < 0)
			return error_result(err);
	}
	if (sheet->count > CELL_LIMIT)
		return error_set(err, EINVAL, "the row has more than %zu cells", CELL_LIMIT);
	return buffer_check(&sheet->cells, err) < 0 || buffer_check(&sheet->ends, err) < 0 ? -ENOMEM
											   : 1;
}

int sheet_next(struct sheet *sheet, struct error *err)
{
	int rc;

	do
		rc = read_row(sheet, err);
	while (rc > 0 && sheet_width(sheet) == 0);
	return rc;
}
