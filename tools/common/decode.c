#include "tools/common/decode.h"

#include "store/format/json/text.h"

#include <iconv.h>

#define UTF8 "UTF-8"
#define NO_CONVERTER ((iconv_t)-1) /* NOLINT(performance-no-int-to-ptr) */

/* Takes a byte-order mark off the front, and returns its encoding, or NULL if there is none. */
static const char *take_mark(struct span *bytes)
{
	static const struct {
		struct span mark;
		const char *encoding;
	} marks[] = {
		{{"\xef\xbb\xbf", 3}, UTF8},	   {{"\xff\xfe\0\0", 4}, "UTF-32LE"},
		{{"\0\0\xfe\xff", 4}, "UTF-32BE"}, {{"\xff\xfe", 2}, "UTF-16LE"},
		{{"\xfe\xff", 2}, "UTF-16BE"},
	};

	for (size_t i = 0; i < COUNT_OF(marks); i++) {
		struct span mark = marks[i].mark;

		if (bytes->size >= mark.size && memcmp(bytes->data, mark.data, mark.size) == 0) {
			*bytes = (struct span){bytes->data + mark.size, bytes->size - mark.size};
			return marks[i].encoding;
		}
	}
	return NULL;
}

static bool has_nul(struct span text)
{
	return text.size > 0 && memchr(text.data, '\0', text.size);
}

/* Appends as much as is valid. Returns 0 if that is all of it, and otherwise iconv's errno. */
static int convert(struct span bytes, const char *encoding, struct buffer *out)
{
	/* The most that any encoding grows by, to three characters of three bytes for one byte. */
	size_t room = 9 * bytes.size + 16, left = room;
	char *to = buffer_reserve(out, room);
	char *from = (char *)bytes.data;
	iconv_t converter = to ? iconv_open(UTF8, encoding) : NO_CONVERTER;
	int code = 0;

	if (converter == NO_CONVERTER)
		return EILSEQ;
	if (iconv(converter, &from, &bytes.size, &to, &left) == (size_t)-1 ||
	    iconv(converter, NULL, NULL, &to, &left) == (size_t)-1)
		code = errno;
	iconv_close(converter);
	buffer_advance(out, room - left);
	return code;
}

static size_t line_at(const char *text, size_t offset)
{
	size_t line = 1;

	for (size_t at = 0; at < offset; at++)
		line += text[at] == '\n';
	return line;
}

/* As in editors, a lone CR ends a line only in a file that has no line feed. */
static void normalise_line_ends(struct buffer *text)
{
	size_t kept = 0;

	if (!memchr(text->data, '\r', text->size))
		return;
	char lone = memchr(text->data, '\n', text->size) ? '\r' : '\n';

	for (size_t at = 0; at < text->size; at++) {
		if (text->data[at] != '\r')
			text->data[kept++] = text->data[at];
		else if (text->data[at + 1] != '\n')
			text->data[kept++] = lone;
	}
	buffer_truncate(text, kept);
}

int decode_text(struct span bytes, const char *encoding, struct buffer *out, struct error *err)
{
	const char *marked = take_mark(&bytes);
	bool is_utf8 = utf8_valid_prefix(bytes) == bytes.size && !has_nul(bytes);
	const char *used = marked ? marked : is_utf8 || !encoding ? UTF8 : encoding;
	bool is_whole = true;

	buffer_set(out, span_of(""));
	if (strcmp(used, UTF8) == 0)
		buffer_add_span(out, bytes);
	else
		is_whole = convert(bytes, used, out) == 0;
	if (out->failed)
		return error_nomem(err);

	size_t valid = utf8_valid_prefix(buffer_span(out));
	size_t before_nul = strlen(out->data);

	if (before_nul < valid)
		return error_set(err, EILSEQ,
				 "line %zu has a NUL byte; if this is UTF-16, give --encoding",
				 line_at(out->data, before_nul));
	if (!is_whole || valid < out->size)
		return error_set(
			err, EILSEQ, "line %zu is not %s%s", line_at(out->data, valid), used,
			marked || encoding ? "" : "; give --encoding, such as windows-1252");
	normalise_line_ends(out);
	return 0;
}

bool decode_is_binary(struct span start, const char *encoding)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	const char *marked = take_mark(&start);

	if (!has_nul(start))
		return false;
	if (!marked && !encoding)
		return true;
	/* EINVAL is a character that the end of the sample has cut. */
	return convert(start, marked ? marked : encoding, &text) == EILSEQ ||
	       has_nul(buffer_span(&text));
}

bool decode_knows(const char *encoding)
{
	iconv_t converter = *encoding ? iconv_open(UTF8, encoding) : NO_CONVERTER;

	return converter != NO_CONVERTER && iconv_close(converter) == 0;
}

struct span take_line(struct span *rest)
{
	if (rest->size == 0)
		return *rest;
	const char *end = memchr(rest->data, '\n', rest->size);
	struct span line = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
	size_t taken = line.size + (end ? 1 : 0);

	*rest = (struct span){rest->data + taken, rest->size - taken};
	return line;
}
