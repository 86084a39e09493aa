#include "store/format/json/text.h"

#include "store/format/json/words.h"

#include <stdio.h>
#include <time.h>
#include <utf8proc.h>

#define ESCAPE_SIZE 8

/* The size of the character that starts at `offset`, or 0 if it is not valid. */
static size_t decode(struct span text, size_t offset, int32_t *character)
{
	utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text.data + offset,
						 (utf8proc_ssize_t)(text.size - offset), character);

	return size > 0 ? (size_t)size : 0;
}

size_t utf8_valid_prefix(struct span text)
{
	size_t valid = 0;

	while (valid < text.size) {
		int32_t character;
		size_t size =
			text.size - valid >= 8 ? word_unmarked(word_load(text.data + valid)) : 0;
		if (size == 0)
			size = decode(text, valid, &character);
		if (size == 0)
			break;
		valid += size;
	}
	return valid;
}

bool acts_on_terminal(int32_t c)
{
	return (c >= 0x80 && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

/* How the character at *offset is printed. Moves past it. */
static struct span next_inert(struct span text, size_t *offset, char escaped[ESCAPE_SIZE])
{
	const char *at = text.data + *offset;
	int32_t c;
	size_t size = decode(text, *offset, &c);

	*offset += size ? size : 1;
	if (c == '\\' || c == '\t')
		return span_of(c == '\t' ? "\\t" : "\\\\");
	if (c == '\n' || c == '\r')
		return span_of(c == '\n' ? "\\n" : "\\r");
	if (size == 0 || c < ' ' || c == 0x7f)
		snprintf(escaped, ESCAPE_SIZE, "\\x%02x", (unsigned char)*at);
	else if (acts_on_terminal(c))
		snprintf(escaped, ESCAPE_SIZE, "\\u%04x", (uint16_t)c);
	else
		return (struct span){at, size};
	return span_of(escaped);
}

void text_escape(struct buffer *out, struct span text)
{
	char escaped[ESCAPE_SIZE];

	buffer_reserve(out, text.size);
	for (size_t offset = 0; offset < text.size;)
		buffer_add_span(out, next_inert(text, &offset, escaped));
}

struct label label_of(struct span text)
{
	static const char ellipsis[] = "...";
	struct label label = {0};
	char escaped[ESCAPE_SIZE];
	size_t size = 0;

	for (size_t offset = 0; offset < text.size;) {
		struct span next = next_inert(text, &offset, escaped);
		if (size + next.size + sizeof(ellipsis) > sizeof(label.text)) {
			memcpy(label.text + size, ellipsis, sizeof(ellipsis));
			break;
		}
		memcpy(label.text + size, next.data, next.size);
		size += next.size;
	}
	return label;
}

void text_add_time(struct buffer *out, int64_t milliseconds)
{
	time_t seconds = milliseconds / 1000;
	char text[32] = "";
	struct tm parts;

	if (gmtime_r(&seconds, &parts))
		strftime(text, sizeof(text), "%FT%T", &parts);
	buffer_printf(out, "%s.%03dZ", text, (int)(milliseconds % 1000));
}
