/* A model's tokeniser, of either kind. Once it is read, any number of threads may use it. */
#pragma once

#include "index/text/passages.h"

#include <jansson.h>

/* Starts as {0}, and is finished after a failure too. */
struct tokeniser {
	void *model;
	/*
	 * Writes the start token if there is one, what fits of the text, and the end token: at most
	 * `most` ids. Returns how many, or 0 if out of memory.
	 */
	size_t (*encode)(const void *model, struct span text, int32_t *ids, size_t most);
	struct token_counter (*counter)(const void *model, size_t most);
	void (*destroy)(void *model);
	int32_t padding;
};

/* What the folder's other files say of the tokeniser. */
struct tokeniser_settings {
	json_t *config; /* tokenizer_config.json, or NULL */
	const char *model_type;
	bool lowers_first; /* sentence-transformers lowers the case itself */
};

/* Reads tokenizer.json, or else vocab.txt, or else sentencepiece.bpe.model. */
int tokeniser_read(int dir, const struct tokeniser_settings *settings, struct tokeniser *tokeniser,
		   struct error *err);
void tokeniser_finish(struct tokeniser *tokeniser);

/* A counter for passages that encode to at most `most` ids. */
struct token_counter tokeniser_counter(const struct tokeniser *tokeniser, size_t most);
