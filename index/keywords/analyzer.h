/*
 * Turning text into terms. A term is a 64-bit hash under a seed that lasts as long as the process,
 * so nothing that is made of terms holds any text, and none of it can be saved. Only a cluster
 * keeps terms, and those are made without the seed.
 *
 * `os.getUserName` gives the words "os" and "getusernam"; the parts "get", "user" and "name"; and,
 * as they are spelt, the name "getusername" and the compound "os.getusername".
 */
#pragma once

#include "index/keywords/words.h"

enum token_kind {
	TOKEN_PART,	/* the stem of a piece of a word in camel case, or beside digits */
	TOKEN_WORD,	/* the stem of a word */
	TOKEN_VARIANT,	/* another stem of that word, which its accents lead to */
	TOKEN_NAME,	/* a word with capitals inside, or words that underscores join */
	TOKEN_PAIR,	/* two neighbours in a longer compound */
	TOKEN_COMPOUND, /* all the words and names that hyphens, dots and "::" join */
	TOKEN_UNIGRAM,	/* a character of an unspaced script */
	TOKEN_BIGRAM,	/* two of those */
};

struct token {
	uint64_t term;
	struct range at;
	enum token_kind kind;
	uint32_t
		group; /* shared by the tokens of one compound, or one run of unspaced characters */
};

/* For one thread at a time. Starts as {.language = ...}, with a name from language.h. */
struct analyzer {
	const char *language;
	bool is_stable; /* its terms have no seed: they are part of the format of a cluster's store
			 */
	struct sb_stemmer *stemmer; /* made when it is first needed */
	struct buffer folded, stem;
	struct token *tokens; /* of the last text; their groups are in order */
	size_t count, capacity;
	uint32_t groups;
	uint64_t stem_seed;
	bool out_of_memory;
};

void analyzer_finish(struct analyzer *analyzer);
/* Replaces the analyzer's tokens with those of a text of less than 4 GiB. */
int analyzer_run(struct analyzer *analyzer, struct span text, struct error *err);

/* Each word of a text is exactly one token of these kinds. */
static inline bool token_is_word(const struct token *token)
{
	return token->kind == TOKEN_WORD || token->kind == TOKEN_UNIGRAM;
}
