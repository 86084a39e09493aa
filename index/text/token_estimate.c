/*
 * Estimating tokens from the letters alone: about three letters a token, and a token or more for
 * any other character.
 */
#include "index/text/token_estimate.h"

#include "index/text/characters.h"

#define LETTERS_PER_TOKEN 3
#define USUAL_RUN 12 /* a longer one is seldom a word, so each further letter counts as a token */
#define LONGEST_RUN 20

static bool is_small_letter(int32_t character)
{
	return character >= 'a' && character <= 'z';
}

/*
 * A word is one character or a run of ASCII letters. A capital starts a new run, so that base64 and
 * the like count as the many tokens that they are.
 */
static size_t measure(const void *context, struct span text, size_t *tokens)
{
	int32_t character = 0;
	size_t size = character_at(text, 0, &character);

	if (is_small_letter(character | ('a' - 'A'))) {
		while (size < text.size && size < LONGEST_RUN && is_small_letter(text.data[size]))
			size++;
		size_t usual = size < USUAL_RUN ? size : USUAL_RUN;
		*tokens = (usual + LETTERS_PER_TOKEN - 1) / LETTERS_PER_TOKEN + size - usual;
	} else {
		*tokens = size > 1 ? size - 1 : 1;
	}
	while (size < text.size && size < WORD_BYTES) {
		size_t step = character_at(text, size, &character);

		if (!character_is_space(character))
			break;
		size += step;
		*tokens += character == '\n' && *tokens < USUAL_RUN;
	}
	return size;
}

struct token_counter token_estimate_counter(size_t window)
{
	return (struct token_counter){.window = window, .measure = measure};
}
