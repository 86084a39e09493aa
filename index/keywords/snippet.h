/* Choosing the line of a text that best answers a query, and what to show of it. */
#pragma once

#include "index/keywords/keyword_query.h"

#define SNIPPET_BYTES 240

/*
 * A piece of the text, as it is. It starts in the best line: at its start, unless the line is too
 * long to show. If the line ends within a sentence, the snippet goes on for a line or two.
 */
struct snippet {
	struct range at;
	float score;	 /* 0 if it has none of the query's terms */
	bool has_phrase; /* any of the query's */
};

/*
 * Looks in one part of a document. With no term there, it takes the first line with a word. It
 * shows YAML front matter only if the document has nothing else. The analyzer is for the query's
 * language.
 */
int snippet_choose(struct analyzer *analyzer, const struct keyword_query *query,
		   struct span document, struct range part, struct snippet *out, struct error *err);

/* Where the text starts after any front matter. */
size_t front_matter_end(struct span document);
/*
 * Returns a part of a document as it is, unless it starts in front matter that has prose after it.
 * Then it returns the document from that prose on, and adds the lines that it passed to *line.
 */
struct span text_past_front_matter(struct span document, struct span part, size_t *line);
