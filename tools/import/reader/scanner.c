#include "tools/import/reader/scanner.h"

#include <assert.h>
#include <stdlib.h>

enum {
	STORAGE_SIZE = 65536
};

void scanner_init(struct scanner *scanner, struct input *input,
		  const struct scanner_position *position)
{
	struct scanner_position from =
		position ? *position : (struct scanner_position){input->start, 1, input->start};

	*scanner = (struct scanner){.input = input,
				    .end_offset = from.offset,
				    .line = from.line,
				    .line_offset = from.line_offset};
}

void scanner_init_memory(struct scanner *scanner, struct span text)
{
	*scanner = (struct scanner){
		.at = text.data, .end = text.data + text.size, .end_offset = text.size, .line = 1};
}

void scanner_finish(struct scanner *scanner)
{
	free(scanner->storage);
	*scanner = (struct scanner){0};
}

int scanner_check(const struct scanner *scanner, struct error *err)
{
	if (!scanner->failure.code)
		return 0;
	*err = scanner->failure;
	return error_result(err);
}

bool scanner_fill(struct scanner *scanner)
{
	assert(scanner->at == scanner->end);
	if (!scanner->input)
		return false;
	if (!scanner->storage)
		scanner->storage = malloc(STORAGE_SIZE);

	ssize_t got = scanner->storage
			      ? input_read(scanner->input, scanner->end_offset, scanner->storage,
					   STORAGE_SIZE, &scanner->failure)
			      : error_nomem(&scanner->failure);
	if (got <= 0) {
		scanner->input = NULL;
		return false;
	}
	scanner->at = scanner->storage;
	scanner->end = scanner->storage + got;
	scanner->end_offset += (uint64_t)got;
	return true;
}

struct scanner_position scanner_tell(const struct scanner *scanner)
{
	uint64_t offset = scanner->end_offset - (uint64_t)(scanner->end - scanner->at);

	return (struct scanner_position){offset, scanner->line, scanner->line_offset};
}

size_t scanner_column(const struct scanner *scanner)
{
	return scanner_tell(scanner).offset - scanner->line_offset + 1;
}

static void begin_line(struct scanner *scanner)
{
	scanner->line++;
	scanner->line_offset = scanner_tell(scanner).offset;
}

void scanner_advance(struct scanner *scanner)
{
	assert(scanner->at < scanner->end);
	if (*scanner->at++ == '\n')
		begin_line(scanner);
}

/*
 * Finds the next CR or LF, looking at most 256 bytes ahead. Without that limit, a file with only
 * CRs would be searched to the end of the buffer for an LF on every line.
 */
static const char *find_break(const char *at, const char *end)
{
	size_t size = end - at < 256 ? (size_t)(end - at) : 256;
	const char *feed = memchr(at, '\n', size);
	const char *stop = feed ? feed : at + size;
	const char *carriage = memchr(at, '\r', (size_t)(stop - at));

	return carriage ? carriage : stop;
}

int scanner_read_line(struct scanner *scanner, struct buffer *line, size_t limit, struct error *err)
{
	int next = scanner_peek(scanner);

	buffer_set(line, span_of(""));
	if (next == SCANNER_END)
		return scanner_check(scanner, err);
	while (next != SCANNER_END && next != '\n' && next != '\r') {
		const char *stop = find_break(scanner->at, scanner->end);

		buffer_add(line, scanner->at, (size_t)(stop - scanner->at));
		if (line->size > limit)
			return error_set(err, EFBIG, "the line is longer than %zu KiB",
					 limit >> 10);
		scanner->at = stop;
		next = scanner_peek(scanner);
	}
	if (next != SCANNER_END)
		scanner->at++;
	if (next == '\r' && scanner_peek(scanner) == '\n')
		next = (unsigned char)*scanner->at++;
	begin_line(scanner);
	if (scanner_check(scanner, err) < 0 || buffer_check(line, err) < 0)
		return error_result(err);
	return next == '\r' ? '\r' : '\n';
}
