/* Giving hits their lines and snippets, once their text is fetched. */
#pragma once

#include "index/keywords/snippet.h"
#include "store/backend.h"

/* Sets list->words, unless the back end has. A query that has no text gets no terms. */
int hit_list_parse_words(struct hit_list *list, const struct query *query, const char *language,
			 struct error *err);

/* Replaces the content of some of a list's hits, fetched with PART_SNIPPET. It needs list->words.
 */
int hits_add_snippets(struct hit_list *list, struct hit *hits, size_t count, struct error *err);

/* Counts the lines of a text from the last offset that it was asked for. Starts as {0}. */
struct line_counter {
	size_t offset, breaks;
};

/* From 1. */
size_t line_at(struct line_counter *counter, struct span text, size_t offset);
/* Sets the snippet, and its lines, to a piece of content->text. */
void content_set_snippet(struct hit_content *content, struct range snippet,
			 struct line_counter *lines);
