/* BERT's tokeniser. Once it is made, any number of threads may use it. */
#pragma once

#include "index/text/added_tokens.h"
#include "index/text/passages.h"

#define WORDPIECE_LONGEST_WORD 100 /* characters; a longer word is the unknown token */

enum special_token {
	TOKEN_START,
	TOKEN_END,
	TOKEN_UNKNOWN,
	TOKEN_PAD,
	TOKEN_MASK,
	SPECIAL_TOKENS,
};

struct wordpiece_options {
	bool lower_case, strip_accents;
	bool split_ideographs;
	char special[SPECIAL_TOKENS][32]; /* as they are spelt in the vocabulary and in text */
};

/* Those of bert-base-uncased. */
extern const struct wordpiece_options wordpiece_defaults;

struct wordpiece;

/* `vocabulary` is the content of a vocab.txt. EINVAL if it lacks a token that is needed. */
int wordpiece_create(struct span vocabulary, const struct wordpiece_options *options,
		     struct wordpiece **out, struct error *err);
void wordpiece_destroy(struct wordpiece *tokeniser);

/* Tokens to match beside the special ones. Add them before other threads use the tokeniser. */
struct added_tokens *wordpiece_added_tokens(struct wordpiece *tokeniser);

/* Writes the start token, what fits of the text, and the end token: 2 to `most` ids. */
size_t wordpiece_encode(const struct wordpiece *tokeniser, struct span text, int32_t *ids,
			size_t most);
int32_t wordpiece_padding(const struct wordpiece *tokeniser);
/* A counter for passages that encode to at most `most` ids. */
struct token_counter wordpiece_token_counter(const struct wordpiece *tokeniser, size_t most);
