#include "store/format/json/encoding.h"

#include <utf8proc.h>

static void hold_next(struct encoding *encoding, struct span *piece)
{
	encoding->held[encoding->held_size++] = (unsigned char)*piece->data++;
	piece->size--;
}

/* Holds bytes back for as long as they could be the start of a mark. */
static void find_mark(struct encoding *encoding, struct span *piece)
{
	static const char *const marks[] = {
		[ENCODING_UTF8] = "\xef\xbb\xbf",
		[ENCODING_UTF16_LITTLE] = "\xff\xfe",
		[ENCODING_UTF16_BIG] = "\xfe\xff",
	};

	while (encoding->kind == ENCODING_UNKNOWN && piece->size) {
		size_t size = encoding->held_size;
		size_t kind = ENCODING_UTF8;

		while (kind < COUNT_OF(marks) &&
		       (strncmp(marks[kind], (char *)encoding->held, size) != 0 ||
			marks[kind][size] != *piece->data))
			kind++;
		if (kind == COUNT_OF(marks)) {
			encoding->kind = ENCODING_UTF8;
			return;
		}
		hold_next(encoding, piece);
		if (marks[kind][size + 1] == '\0') {
			encoding->kind = kind;
			encoding->held_size = 0;
		}
	}
}

static int32_t held_unit(const struct encoding *encoding, size_t index)
{
	const unsigned char *bytes = encoding->held + 2 * index;

	return encoding->kind == ENCODING_UTF16_BIG ? bytes[0] << 8 | bytes[1]
						    : bytes[1] << 8 | bytes[0];
}

/* Converts the held bytes if they are a whole character. Returns the size of its UTF-8. */
static size_t convert_held(struct encoding *encoding, uint8_t out[4])
{
	if (encoding->held_size % 2)
		return 0;

	int32_t character = held_unit(encoding, 0);
	if ((character & 0xfc00) == 0xd800) {
		if (encoding->held_size < 4)
			return 0;
		int32_t low = held_unit(encoding, 1);
		if ((low & 0xfc00) == 0xdc00)
			character = 0x10000 + ((character & 0x3ff) << 10 | (low & 0x3ff));
	}
	encoding->held_size = 0;
	if (utf8proc_codepoint_valid(character))
		return (size_t)utf8proc_encode_char(character, out);
	out[0] = 0xff;
	return 1;
}

int encoding_convert(struct encoding *encoding, struct span *piece, struct error *err)
{
	struct buffer *out = &encoding->converted;

	find_mark(encoding, piece);
	if (encoding->kind == ENCODING_UNKNOWN ||
	    (encoding->kind == ENCODING_UTF8 && !encoding->held_size))
		return 0;

	buffer_truncate(out, 0);
	if (encoding->kind == ENCODING_UTF8) {
		buffer_add(out, encoding->held, encoding->held_size);
		buffer_add_span(out, *piece);
		encoding->held_size = 0;
	} else {
		while (piece->size) {
			uint8_t character[4];
			hold_next(encoding, piece);
			buffer_add(out, character, convert_held(encoding, character));
		}
	}
	*piece = buffer_span(out);
	return buffer_check(out, err);
}

int encoding_end(const struct encoding *encoding, struct error *err)
{
	if (encoding->held_size)
		return error_set(err, EINVAL, "the text stops inside a character; write all of it");
	return 0;
}

void encoding_finish(struct encoding *encoding)
{
	buffer_finish(&encoding->converted);
}
