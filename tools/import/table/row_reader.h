/* Cuts delimited text into rows of cells, leaving out rows that hold nothing. */
#pragma once

#include "tools/import/reader/scanner.h"

#include <csv.h>

#define ROW_LIMIT ((size_t)16 << 20)

struct row_reader {
	uint64_t line;	    /* on which the latest row, or the one that failed, began */
	size_t count;	    /* of its cells */
	uint64_t last_line; /* of that row */

	struct scanner scanner;
	struct csv_parser parser;
	struct buffer text, cells, ends;
	bool complete;
};

void row_reader_init(struct row_reader *reader, struct input *input, char delimiter, bool quotes);
/* Makes the spaces round a cell part of it. */
void row_reader_keep_spaces(struct row_reader *reader);
void row_reader_finish(struct row_reader *reader);

/* 1 with a row, 0 at the end. After EINVAL, and no other failure, it can go on with the next. */
int row_reader_next(struct row_reader *reader, struct error *err);
/* 1 if no row follows the latest. The input must be seekable. */
int row_reader_is_last(const struct row_reader *reader, struct input *input, struct error *err);
/* Whether a cell of the latest row, which has one line, holds no quote and is in quotes. */
bool row_reader_was_quoted(const struct row_reader *reader, size_t index);
/*
 * A number that stands for the spaces that were dropped before and after a cell; 0 for none. It may
 * be that of an earlier cell with the same text.
 */
size_t row_reader_padding(const struct row_reader *reader, size_t index);
/* Empty past the last cell. Valid until the next row. */
struct span row_reader_cell(const struct row_reader *reader, size_t index);
/* The same without the white space that quotes kept. */
struct span row_reader_trimmed(const struct row_reader *reader, size_t index);
/* The number of cells, not counting empty ones at the end. */
size_t row_reader_width(const struct row_reader *reader);
