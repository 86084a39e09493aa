/* Tokens such as [MASK], which are found in a text before it is normalised or split into words. */
#pragma once

#include "index/base/bytes.h"

/* Starts as {0}. */
struct added_tokens {
	struct buffer tokens, texts;
	bool starts[256]; /* whether some token can start with this byte */
};

/* With `any_case`, its ASCII letters match in either case. An empty token is left out. */
int added_tokens_add(struct added_tokens *added, struct span text, int32_t id, bool any_case,
		     struct error *err);
void added_tokens_finish(struct added_tokens *added);

/* The size of the longest token at `offset`, with its id; or 0. */
size_t added_tokens_match(const struct added_tokens *added, struct span text, size_t offset,
			  int32_t *id);
