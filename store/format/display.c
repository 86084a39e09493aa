#include "store/format/display.h"

#include "store/format/json/text.h"
#include "store/format/json/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <utf8proc.h>

#define REPLACEMENT 0xfffd
/* Combining marks take no room, so without this a short text could have any number of bytes. */
#define BYTES_PER_COLUMN_MAX 16

struct figure display_count(uint64_t count)
{
	struct figure figure = {0};
	char digits[24];
	int size = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	char *next = figure.text;

	for (int i = 0; i < size; i++) {
		if (i > 0 && (size - i) % 3 == 0)
			*next++ = ',';
		*next++ = digits[i];
	}
	return figure;
}

struct figure display_size(uint64_t bytes)
{
	static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
	struct figure figure;
	double size = (double)bytes;
	size_t unit = 0;

	for (; size >= 999.5; unit++)
		size /= 1000;
	snprintf(figure.text, sizeof(figure.text), "%.*f %s", unit > 0 && size < 9.95, size,
		 units[unit]);
	return figure;
}

/* Takes one character off the front, and gives what stands for it. */
static int32_t take_character(struct span *text)
{
	size_t blanks = 0;
	int32_t c = ' ';

	while (blanks < text->size && is_blank(text->data[blanks]))
		blanks++;

	ssize_t size =
		blanks ? (ssize_t)blanks
		       : utf8proc_iterate((const uint8_t *)text->data, (ssize_t)text->size, &c);
	size_t taken = size > 0 ? (size_t)size : 1;

	*text = (struct span){text->data + taken, text->size - taken};
	if (size <= 0 || c < ' ' || c == 0x7f || c == 0xfffe || c == 0xffff || acts_on_terminal(c))
		return REPLACEMENT;
	return c;
}

/* It stops counting once it is past `most`. */
static size_t measure(struct span text, size_t most)
{
	size_t width = 0;

	while (text.size > 0 && width <= most)
		width += (size_t)utf8proc_charwidth(take_character(&text));
	return width;
}

size_t display_width(struct span text)
{
	return measure(text, SIZE_MAX);
}

size_t display_add_text(struct buffer *out, struct span text, size_t room)
{
	bool is_cut = measure(text, room) > room;
	size_t used = 0;

	buffer_add_text(out, "");
	for (size_t added = 0; text.size > 0;) {
		int32_t character = take_character(&text);
		size_t width = (size_t)utf8proc_charwidth(character);
		uint8_t bytes[4];
		size_t size = (size_t)utf8proc_encode_char(character, bytes);

		if (used + width + is_cut > room)
			break;
		if (width == 0 && added / BYTES_PER_COLUMN_MAX > used)
			continue;
		buffer_add(out, bytes, size);
		added += size;
		used += width;
	}
	if (!is_cut || room == 0)
		return used;
	buffer_add_text(out, "…");
	return used + 1;
}
