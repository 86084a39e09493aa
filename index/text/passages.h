/* Splitting text into passages that fit a model. */
#pragma once

#include "index/base/bytes.h"

/* A word, with the space after it, ends at the first character beyond this many bytes. */
#define WORD_BYTES 512

/* How an embedder counts tokens. */
struct token_counter {
	size_t window; /* tokens that a passage may have */
	/*
	 * Measures the first word of a text that is not empty. Returns its size, with the space
	 * after it: one whole character or more.
	 */
	size_t (*measure)(const void *context, struct span text, size_t *tokens);
	const void *context;
};

/*
 * Splits text into passages that fit the window and together cover it, in order. A text that fits
 * is one passage, and an empty text has none. The caller frees *out.
 */
int passages_split(const struct token_counter *counter, struct span text, struct range **out,
		   size_t *count, struct error *err);
/* What the whole text counts for against the window. */
size_t passages_count_tokens(const struct token_counter *counter, struct span text);
/* As much of the start of text as fits the window. */
struct span passages_clip(const struct token_counter *counter, struct span text);
