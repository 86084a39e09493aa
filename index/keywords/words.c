#include "index/keywords/words.h"

#include <stdlib.h>

#define ZERO_WIDTH_SPACE 0x200B
#define LONGEST_DECOMPOSITION 18
#define FOLD_OPTIONS (UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE | UTF8PROC_STABLE)

struct block {
	int32_t first, last;
};

static bool is_in(const struct block *blocks, size_t count, int32_t character)
{
	for (size_t i = 0; i < count && character >= blocks[i].first; i++)
		if (character <= blocks[i].last)
			return true;
	return false;
}

/* Korean has spaces, but writes particles as part of the word before them. */
static bool is_unspaced(int32_t character)
{
	static const struct block blocks[] = {
		{0x0E00, 0x0EFF},   /* Thai and Lao */
		{0x1000, 0x109F},   /* Myanmar */
		{0x1100, 0x11FF},   /* Hangul jamo */
		{0x1780, 0x17FF},   /* Khmer */
		{0x3000, 0x9FFF},   /* kana and Han */
		{0xAC00, 0xD7FF},   /* Hangul */
		{0xF900, 0xFAFF},   /* Han */
		{0xFF66, 0xFFDC},   /* half-width kana and Hangul */
		{0x20000, 0x3FFFF}, /* Han */
	};

	return is_in(blocks, COUNT_OF(blocks), character);
}

/* Marks that writers may leave out. Those of other scripts are vowels, or make another letter. */
static bool is_accent(int32_t character)
{
	static const struct block blocks[] = {
		{0x0300, 0x036F}, /* Latin, Greek and Cyrillic */
		{0x0591, 0x05C7}, /* Hebrew */
		{0x064B, 0x065F}, /* Arabic */
	};

	return is_in(blocks, COUNT_OF(blocks), character);
}

enum character_class classify_beyond_ascii(int32_t character)
{
	const utf8proc_property_t *property = utf8proc_get_property(character);

	if (property->boundclass == UTF8PROC_BOUNDCLASS_EXTEND)
		return CLASS_MARK;
	switch (property->category) {
	case UTF8PROC_CATEGORY_LU:
	case UTF8PROC_CATEGORY_LT:
		return CLASS_UPPER;
	case UTF8PROC_CATEGORY_LL:
	case UTF8PROC_CATEGORY_LM:
	case UTF8PROC_CATEGORY_LO:
	case UTF8PROC_CATEGORY_NL:
		return is_unspaced(character) ? CLASS_UNSPACED : CLASS_LOWER;
	case UTF8PROC_CATEGORY_ND:
	case UTF8PROC_CATEGORY_NO:
		return CLASS_DIGIT;
	case UTF8PROC_CATEGORY_MN:
	case UTF8PROC_CATEGORY_MC:
	case UTF8PROC_CATEGORY_ME:
		return CLASS_MARK;
	case UTF8PROC_CATEGORY_CF:
		return character == ZERO_WIDTH_SPACE ? CLASS_OTHER : CLASS_MARK;
	default:
		return CLASS_OTHER;
	}
}

/* The end of the grapheme cluster that starts at `offset`. */
static size_t cluster_end(struct span text, size_t offset)
{
	int32_t last;
	int32_t next;

	for (offset += character_at(text, offset, &last); offset < text.size; last = next) {
		size_t size = character_at(text, offset, &next);

		if (utf8proc_grapheme_break(last, next))
			break;
		offset += size;
	}
	return offset;
}

bool word_next(struct span text, size_t offset, struct word *word)
{
	enum character_class class = CLASS_OTHER;
	size_t size = 0;

	while (class == CLASS_OTHER || class == CLASS_MARK) {
		offset += size;
		if (offset >= text.size)
			return false;
		size = classify_at(text, offset, &class);
	}

	struct word found = {.start = offset, .classes = 1U << class, .is_ascii = size == 1};
	if (class == CLASS_UNSPACED) {
		found.end = cluster_end(text, offset);
		*word = found;
		return true;
	}
	for (offset += size; offset < text.size; offset += size) {
		size = classify_at(text, offset, &class);
		if (class == CLASS_OTHER || class == CLASS_UNSPACED)
			break;
		found.classes |= 1U << class;
		found.has_inner_capital |= class == CLASS_UPPER;
		found.is_ascii &= size == 1;
	}
	found.end = offset;
	*word = found;
	return true;
}

enum joint joint_between(struct span text, const struct word *left, const struct word *right)
{
	struct span gap = span_between(text, left->end, right->start);

	if (word_has(left, CLASS_UNSPACED) || word_has(right, CLASS_UNSPACED))
		return JOINT_NONE;
	while (gap.size && gap.data[0] == '_')
		gap = span_between(gap, 1, gap.size);
	while (gap.size && gap.data[gap.size - 1] == '_')
		gap.size--;
	if (gap.size == 0)
		return JOINT_UNDERSCORE;
	if (gap.size == 1)
		return gap.data[0] == '-' || gap.data[0] == '.' ? JOINT_SEPARATOR : JOINT_NONE;
	return gap.size == 2 && memcmp(gap.data, "::", 2) == 0 ? JOINT_SEPARATOR : JOINT_NONE;
}

/* Unicode does not decompose these letters, though people type them as the plain ones. */
static int32_t without_stroke(int32_t character)
{
	switch (character) {
	case 0x00F8:
		return 'o';
	case 0x0111:
		return 'd';
	case 0x0131:
		return 'i';
	case 0x0142:
		return 'l';
	default:
		return character;
	}
}

static void add_without_accents(struct buffer *out, struct span text)
{
	for (size_t offset = 0; offset < text.size;) {
		int32_t parts[LONGEST_DECOMPOSITION];
		int32_t character;

		offset += character_at(text, offset, &character);

		utf8proc_ssize_t count = utf8proc_decompose_char(
			character, parts, COUNT_OF(parts), FOLD_OPTIONS | UTF8PROC_DECOMPOSE, NULL);
		for (utf8proc_ssize_t i = 0; i < count && i < LONGEST_DECOMPOSITION; i++) {
			uint8_t bytes[4];

			if (!is_accent(parts[i]))
				buffer_add(out, bytes,
					   (size_t)utf8proc_encode_char(without_stroke(parts[i]),
									bytes));
		}
	}
}

static void add_composed(struct buffer *out, struct span text)
{
	uint8_t *mapped = NULL;
	utf8proc_ssize_t size =
		utf8proc_map((const uint8_t *)text.data, (utf8proc_ssize_t)text.size, &mapped,
			     FOLD_OPTIONS | UTF8PROC_COMPOSE);

	if (size >= 0)
		buffer_add(out, mapped, (size_t)size);
	out->failed |= size == UTF8PROC_ERROR_NOMEM;
	free(mapped);
}

void text_fold(struct buffer *out, struct span text, enum folding folding)
{
	char *lower = buffer_reserve(out, text.size);
	size_t size = 0;

	if (!lower)
		return;
	for (; size < text.size && (unsigned char)text.data[size] < 0x80; size++) {
		char c = text.data[size];

		lower[size] = (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
	}
	buffer_advance(out, size == text.size ? size : 0);
	if (size < text.size)
		(folding == FOLD_CASE ? add_composed : add_without_accents)(out, text);
}

bool text_is_blank(struct span text)
{
	for (size_t offset = 0; offset < text.size;) {
		int32_t character;

		offset += character_at(text, offset, &character);

		utf8proc_category_t category = utf8proc_category(character);
		if (!character_is_space(character) && category != UTF8PROC_CATEGORY_CC &&
		    category != UTF8PROC_CATEGORY_CF)
			return false;
	}
	return true;
}
