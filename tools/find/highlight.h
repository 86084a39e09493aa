/* Colouring the words of a line that a keyword search takes for those of the query. */
#pragma once

#include "index/keywords/keyword_query.h"
#include "tools/find/search_scope.h"

#define COLOUR_MATCH "\033[1;31m"
#define COLOUR_END "\033[0m"

/* Starts as {0}. The caller finishes it, after a failure too. */
struct highlighter {
	struct keyword_query query;
	struct analyzer analyzer;
};

int highlighter_init(struct highlighter *highlighter, const struct search_scope *scope,
		     struct span words, struct error *err);
/* Appends the line with its control characters escaped. */
void highlighter_add(struct highlighter *highlighter, struct buffer *out, struct span line);
void highlighter_finish(struct highlighter *highlighter);
