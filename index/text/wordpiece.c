/*
 * Gives the ids that Hugging Face's `tokenizers` gives with its BERT normaliser and pre-tokeniser.
 * It reads one word at a time, in constant memory, normalising each character as it comes.
 */
#include "index/text/wordpiece.h"

#include "index/text/characters.h"
#include "index/text/vocabulary.h"

#include <assert.h>
#include <stdlib.h>

#define LONGEST_DECOMPOSITION 4

const struct wordpiece_options wordpiece_defaults = {
	.lower_case = true,
	.strip_accents = true,
	.split_ideographs = true,
	.special = {"[CLS]", "[SEP]", "[UNK]", "[PAD]", "[MASK]"},
};

enum character_role {
	ROLE_DROPPED,
	ROLE_SPACE,
	ROLE_ALONE, /* a word by itself: punctuation or an ideograph */
	ROLE_LETTER,
};

/* What one character of the text becomes. */
struct normalised_character {
	enum character_role role;
	uint8_t characters, size;
	uint8_t bytes[4 * (LONGEST_DECOMPOSITION + 1)];
};

struct wordpiece {
	struct wordpiece_options options;
	struct vocabulary *vocabulary;
	int32_t special[SPECIAL_TOKENS];
	struct added_tokens added; /* the special ones among them */
	struct normalised_character ascii[0x80];
};

struct normalised_word {
	int32_t special; /* its id, if it is an added token */
	size_t characters, size;
	char bytes[4 *
		   WORDPIECE_LONGEST_WORD]; /* normalised; not kept beyond WORDPIECE_LONGEST_WORD */
};

static bool is_ideograph(int32_t character)
{
	/* 0x2B920 is what `tokenizers` has, although that block of Unicode starts at 0x2B820. */
	static const int32_t blocks[][2] = {
		{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},	{0xF900, 0xFAFF},   {0x20000, 0x2A6DF},
		{0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F},
	};

	for (size_t i = 0; i < COUNT_OF(blocks); i++)
		if (character >= blocks[i][0] && character <= blocks[i][1])
			return true;
	return false;
}

static bool is_punctuation(int32_t character)
{
	utf8proc_category_t category = utf8proc_category(character);

	/* In ASCII, symbols count too. */
	return category >= UTF8PROC_CATEGORY_PC &&
	       category <= (character < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO);
}

static bool is_invisible(int32_t character)
{
	utf8proc_category_t category = utf8proc_category(character);

	return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
	       category == UTF8PROC_CATEGORY_CO || character == REPLACEMENT_CHARACTER;
}

static void normal_add(struct normalised_character *normal, int32_t character)
{
	normal->size += utf8proc_encode_char(character, normal->bytes + normal->size);
	normal->characters++;
	normal->role = is_punctuation(character) ? ROLE_ALONE : ROLE_LETTER;
}

static struct normalised_character normalise(const struct wordpiece_options *options,
					     int32_t character)
{
	struct normalised_character normal = {.role = ROLE_DROPPED};
	int32_t parts[LONGEST_DECOMPOSITION] = {character};
	utf8proc_ssize_t count = 1;

	if (character_is_space(character))
		return (struct normalised_character){.role = ROLE_SPACE};
	if (is_invisible(character))
		return normal;
	if (options->strip_accents)
		count = utf8proc_decompose_char(character, parts, LONGEST_DECOMPOSITION,
						UTF8PROC_DECOMPOSE, NULL);
	for (utf8proc_ssize_t i = 0; i < count && i < LONGEST_DECOMPOSITION; i++) {
		if (options->strip_accents && utf8proc_category(parts[i]) == UTF8PROC_CATEGORY_MN)
			continue;
		normal_add(&normal, options->lower_case ? utf8proc_tolower(parts[i]) : parts[i]);
		/* The one letter whose lower case is two characters: İ keeps its dot. */
		if (options->lower_case && parts[i] == 0x130)
			normal_add(&normal, 0x307);
	}
	if (options->split_ideographs && is_ideograph(character))
		normal.role = ROLE_ALONE;
	return normal;
}

static void word_add(struct normalised_word *word, const struct normalised_character *normal)
{
	word->characters += normal->characters;
	if (word->characters > WORDPIECE_LONGEST_WORD)
		return;
	memcpy(word->bytes + word->size, normal->bytes, normal->size);
	word->size += normal->size;
}

/*
 * Reads the first word, which is empty if the text starts with space, and the space after it.
 * Returns how much it read, which passes `limit` by one character at most.
 */
static size_t read_word(const struct wordpiece *tokeniser, struct span text, size_t limit,
			struct normalised_word *word)
{
	word->special = NO_TOKEN;
	word->characters = word->size = 0;
	size_t offset = added_tokens_match(&tokeniser->added, text, 0, &word->special);
	bool ended = offset > 0;
	int32_t next = 0;

	while (offset < text.size && offset < limit &&
	       !added_tokens_match(&tokeniser->added, text, offset, &next)) {
		size_t size = character_at(text, offset, &next);
		struct normalised_character normal =
			next < 0x80 ? tokeniser->ascii[next] : normalise(&tokeniser->options, next);

		if (normal.characters && (ended || (normal.role == ROLE_ALONE && word->characters)))
			break;
		word_add(word, &normal);
		ended = ended || normal.role == ROLE_SPACE || normal.role == ROLE_ALONE;
		offset += size;
	}
	return offset;
}

/*
 * Splits a word greedily into the longest tokens, and returns how many. A word that cannot be split
 * is the unknown token.
 */
static size_t encode_word(const struct wordpiece *tokeniser, const struct normalised_word *word,
			  int32_t ids[WORDPIECE_LONGEST_WORD])
{
	size_t count = 0;
	bool known = word->characters <= WORDPIECE_LONGEST_WORD;

	if (word->special != NO_TOKEN) {
		ids[0] = word->special;
		return 1;
	}
	for (size_t offset = 0, size = 0; known && offset < word->size; offset += size) {
		struct span rest = {word->bytes + offset, word->size - offset};

		ids[count] = vocabulary_match(tokeniser->vocabulary, rest, offset > 0, &size);
		known = ids[count++] != NO_TOKEN;
	}
	if (known)
		return count;
	ids[0] = tokeniser->special[TOKEN_UNKNOWN];
	return 1;
}

size_t wordpiece_encode(const struct wordpiece *tokeniser, struct span text, int32_t *ids,
			size_t most)
{
	assert(most >= 2);
	size_t count = 0;

	ids[count++] = tokeniser->special[TOKEN_START];
	while (text.size && count < most - 1) {
		int32_t pieces[WORDPIECE_LONGEST_WORD];
		struct normalised_word word;
		size_t size = read_word(tokeniser, text, SIZE_MAX, &word);
		size_t made = encode_word(tokeniser, &word, pieces);

		for (size_t i = 0; i < made && count < most - 1; i++)
			ids[count++] = pieces[i];
		text = (struct span){text.data + size, text.size - size};
	}
	ids[count++] = tokeniser->special[TOKEN_END];
	return count;
}

static size_t measure(const void *tokeniser, struct span text, size_t *tokens)
{
	int32_t pieces[WORDPIECE_LONGEST_WORD];
	struct normalised_word word;
	size_t size = read_word(tokeniser, text, WORD_BYTES, &word);

	*tokens = encode_word(tokeniser, &word, pieces);
	return size;
}

struct token_counter wordpiece_token_counter(const struct wordpiece *tokeniser, size_t most)
{
	return (struct token_counter){.window = most - 2, .measure = measure, .context = tokeniser};
}

struct added_tokens *wordpiece_added_tokens(struct wordpiece *tokeniser)
{
	return &tokeniser->added;
}

int32_t wordpiece_padding(const struct wordpiece *tokeniser)
{
	return tokeniser->special[TOKEN_PAD] == NO_TOKEN ? 0 : tokeniser->special[TOKEN_PAD];
}

static int find_special_tokens(struct wordpiece *tokeniser, struct error *err)
{
	for (size_t i = 0; i < SPECIAL_TOKENS; i++) {
		const char *name = tokeniser->options.special[i];

		tokeniser->special[i] = vocabulary_find(tokeniser->vocabulary, span_of(name));
		if (tokeniser->special[i] == NO_TOKEN && i <= TOKEN_UNKNOWN)
			return error_set(err, EINVAL, "the vocabulary has no token %s", name);
		if (tokeniser->special[i] != NO_TOKEN &&
		    added_tokens_add(&tokeniser->added, span_of(name), tokeniser->special[i], false,
				     err) < 0)
			return error_result(err);
	}
	return 0;
}

int wordpiece_create(struct span vocabulary, const struct wordpiece_options *options,
		     struct wordpiece **out, struct error *err)
{
	struct wordpiece *tokeniser = calloc(1, sizeof(*tokeniser));

	if (!tokeniser)
		return error_nomem(err);
	tokeniser->options = *options;
	for (int32_t character = 0; character < 0x80; character++)
		tokeniser->ascii[character] = normalise(options, character);
	if (vocabulary_create(vocabulary, &tokeniser->vocabulary, err) < 0 ||
	    find_special_tokens(tokeniser, err) < 0) {
		wordpiece_destroy(tokeniser);
		return error_result(err);
	}
	*out = tokeniser;
	return 0;
}

void wordpiece_destroy(struct wordpiece *tokeniser)
{
	if (!tokeniser)
		return;
	vocabulary_destroy(tokeniser->vocabulary);
	added_tokens_finish(&tokeniser->added);
	free(tokeniser);
}
