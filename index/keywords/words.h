/* Finding the words of a text, and folding their case and accents. Any bytes are safe. */
#pragma once

#include "index/text/characters.h"

enum character_class {
	CLASS_OTHER,
	CLASS_LOWER, /* or a letter that has no case */
	CLASS_UPPER,
	CLASS_DIGIT,
	CLASS_MARK,	/* part of the character before it */
	CLASS_UNSPACED, /* a letter of a script in which spaces do not mark the words */
};

enum character_class classify_beyond_ascii(int32_t character);

/* The size and class of the character at an offset below text.size. */
static inline size_t classify_at(struct span text, size_t offset, enum character_class *class)
{
	int32_t c;
	size_t size = character_at(text, offset, &c);

	if (c >= 'a' && c <= 'z')
		*class = CLASS_LOWER;
	else if (c >= 'A' && c <= 'Z')
		*class = CLASS_UPPER;
	else if (c >= '0' && c <= '9')
		*class = CLASS_DIGIT;
	else
		*class = c < 0x80 ? CLASS_OTHER : classify_beyond_ascii(c);
	return size;
}

/* A run of letters and digits, or one character of an unspaced script with its marks. */
struct word {
	size_t start, end;
	unsigned classes; /* bit 1 << class for each class in it */
	bool has_inner_capital;
	bool is_ascii;
};

static inline bool word_has(const struct word *word, enum character_class class)
{
	return word->classes & 1U << class;
}

static inline struct span span_between(struct span text, size_t start, size_t end)
{
	return (struct span){text.data + start, end - start};
}

/* Finds the first word at or after `offset`. Returns false if there is none. */
bool word_next(struct span text, size_t offset, struct word *word);

/* How the text between two words joins them. */
enum joint {
	JOINT_NONE,
	JOINT_UNDERSCORE, /* into one identifier */
	JOINT_SEPARATOR,  /* a hyphen, a dot or "::", perhaps among underscores */
};

enum joint joint_between(struct span text, const struct word *left, const struct word *right);

enum folding {
	FOLD_CASE,	       /* composed, as stemmers expect */
	FOLD_CASE_AND_ACCENTS, /* decomposed */
};

/* Appends the folded text. Both foldings also unify such forms as ligatures and wide letters. */
void text_fold(struct buffer *out, struct span text, enum folding folding);
/* Whether it has only white space, control characters and other things that do not show. */
bool text_is_blank(struct span text);
