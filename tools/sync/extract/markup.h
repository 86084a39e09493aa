/* Lays out a tree of HTML or XML as plain text: a line for each paragraph, and a row of a table. */
#pragma once

#include "index/base/bytes.h"

#include <libxml/tree.h>

enum role {
	ROLE_INLINE,
	ROLE_HIDDEN, /* it and all within it are left out */
	ROLE_NOTE,   /* is set after the rest, so that the sentence around it stays whole */
	ROLE_WORD,   /* set off by spaces */
	ROLE_CELL,
	ROLE_LINE,
	ROLE_PARAGRAPH,
	ROLE_PREFORMATTED,
	ROLE_HYPHEN,
};

/* Appends the text of a document, with a line break at its end. */
void markup_add_text(const xmlDoc *document, enum role (*role_of)(const xmlNode *element),
		     struct buffer *out);
/* Whether the element's name, without its prefix, is among `names`: " a b c ". */
bool markup_is_one_of(const xmlNode *element, const char *names);
/* The value of an attribute, or NULL. It lasts as long as the element. */
const char *markup_attribute(const xmlNode *element, const char *name);
/* For `CLEANUP(markup_free) xmlDoc *document`. */
void markup_free(xmlDoc **document);
