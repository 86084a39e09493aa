/* A position in UTF-8 text that knows its line and column. Several may share a seekable input. */
#pragma once

#include "tools/import/reader/input.h"

struct scanner_position {
	uint64_t offset;
	uint64_t line, line_offset; /* the line, from 1, and where it began */
};

struct scanner {
	const char *at, *end; /* the bytes read and not yet used */
	struct input *input;
	char *storage;
	uint64_t end_offset;
	uint64_t line, line_offset;
	struct error failure; /* a failed read looks like the end; scanner_check reports it */
};

#define SCANNER_END (-1)

/* Starts at `position`, or with NULL at the start of the text. */
void scanner_init(struct scanner *scanner, struct input *input,
		  const struct scanner_position *position);
void scanner_init_memory(struct scanner *scanner, struct span text);
void scanner_finish(struct scanner *scanner);
int scanner_check(const struct scanner *scanner, struct error *err);

/* Fetches more once `at` has reached `end`. False at the end. */
bool scanner_fill(struct scanner *scanner);
struct scanner_position scanner_tell(const struct scanner *scanner);
/* The column, in bytes from 1. */
size_t scanner_column(const struct scanner *scanner);
/* Steps over the byte that scanner_peek gave. */
void scanner_advance(struct scanner *scanner);

static inline int scanner_peek(struct scanner *scanner)
{
	return scanner->at < scanner->end || scanner_fill(scanner) ? (unsigned char)*scanner->at
								   : SCANNER_END;
}

/*
 * Reads a line without its break, which is LF, CRLF or CR. Returns '\r' after a lone CR, '\n' after
 * any other line, and 0 at the end. EFBIG past `limit` bytes.
 */
int scanner_read_line(struct scanner *scanner, struct buffer *line, size_t limit,
		      struct error *err);
