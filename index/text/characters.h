/* Stepping through UTF-8. */
#pragma once

#include "index/base/bytes.h"

#include <utf8proc.h>

#define REPLACEMENT_CHARACTER 0xFFFD

/* The size of the character at an offset below text.size. A stray byte is U+FFFD. */
static inline size_t character_at(struct span text, size_t offset, int32_t *character)
{
	const uint8_t *bytes = (const uint8_t *)text.data + offset;

	*character = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	utf8proc_ssize_t size =
		utf8proc_iterate(bytes, (utf8proc_ssize_t)(text.size - offset), character);
	if (size > 0)
		return (size_t)size;
	*character = REPLACEMENT_CHARACTER;
	return 1;
}

/* Where the character before an offset above 0 starts. */
static inline size_t character_before(struct span text, size_t offset, int32_t *character)
{
	do
		offset--;
	while (offset && utf8_is_continuation(text.data[offset]));
	character_at(text, offset, character);
	return offset;
}

static inline bool character_is_space(int32_t character)
{
	if (character < 0x80)
		return character == ' ' || character == '\t' || character == '\n' ||
		       character == '\r';
	utf8proc_category_t category = utf8proc_category(character);
	return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
}
