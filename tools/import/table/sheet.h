/* Cuts delimited text into rows of cells, leaving out rows that hold nothing. */
#pragma once

#include "tools/import/reader/scanner.h"

#include <csv.h>

struct sheet {
	uint64_t line; /* on which the latest row, or the one that failed, began */
	size_t count;  /* of its cells */

	struct scanner scanner;
	struct csv_parser parser;
	struct buffer text, cells, ends;
	bool complete;
};

void sheet_init(struct sheet *sheet, struct input *input, char delimiter, bool quotes);
void sheet_finish(struct sheet *sheet);

/* 1 with a row, 0 at the end. After EINVAL, and no other failure, it can go on with the next. */
int sheet_next(struct sheet *sheet, struct error *err);
/* Empty past the last cell. Valid until the next row. */
struct span sheet_cell(const struct sheet *sheet, size_t index);
/* The same without the white space that quotes kept. */
struct span sheet_trimmed(const struct sheet *sheet, size_t index);
/* The number of cells, not counting empty ones at the end. */
size_t sheet_width(const struct sheet *sheet);
