#include "tools/sync/extract/markup.h"

#include <stdio.h>

#define NO_BREAK_SPACE "\xc2\xa0"
#define SOFT_HYPHEN "\xc2\xad"

/* What stands between two pieces of text. Where several meet, the widest wins. */
enum gap {
	GAP_NONE,
	GAP_SPACE,
	GAP_TAB,
	GAP_LINE,
	GAP_PARAGRAPH,
};

struct layout {
	struct buffer *out;
	size_t start;	     /* the size that `out` had before */
	enum gap gap;	     /* is added only once more text follows */
	bool is_cell_empty;  /* a paragraph that starts a cell does not break the row */
	size_t preformatted; /* how many such elements are open */
};

static void widen_gap(struct layout *layout, enum gap gap)
{
	if (gap > layout->gap && !layout->is_cell_empty)
		layout->gap = gap;
}

static void add_visible(struct layout *layout, const char *text, size_t size)
{
	static const char *const gaps[] = {"", " ", "\t", "\n", "\n\n"};

	if (layout->out->size > layout->start)
		buffer_add_text(layout->out, gaps[layout->gap]);
	else if (layout->start > 0)
		buffer_add_text(layout->out, "\n");
	buffer_add(layout->out, text, size);
	layout->gap = GAP_NONE;
	layout->is_cell_empty = false;
}

static void add_characters(struct layout *layout, const char *text)
{
	while (*text) {
		size_t size = 1;

		if (strncmp(text, NO_BREAK_SPACE, 2) == 0 || strncmp(text, SOFT_HYPHEN, 2) == 0) {
			size = 2;
			widen_gap(layout, text[1] == NO_BREAK_SPACE[1] ? GAP_SPACE : GAP_NONE);
		} else if (*text == '\n' && layout->preformatted) {
			widen_gap(layout, layout->gap >= GAP_LINE ? GAP_PARAGRAPH : GAP_LINE);
		} else if (strchr(" \t\n\r\f", *text) && !layout->preformatted) {
			widen_gap(layout, GAP_SPACE);
		} else {
			add_visible(layout, text, 1);
		}
		text += size;
	}
}

/* Is called at both ends of an element. */
static void mark_edge(struct layout *layout, enum role role, bool is_start)
{
	switch (role) {
	case ROLE_WORD:
		widen_gap(layout, GAP_SPACE);
		break;
	case ROLE_CELL:
		if (!is_start && !layout->is_cell_empty)
			layout->gap = GAP_TAB;
		layout->is_cell_empty = is_start;
		break;
	case ROLE_LINE:
		widen_gap(layout, GAP_LINE);
		break;
	case ROLE_PREFORMATTED:
		layout->preformatted += is_start ? 1 : -1;
		widen_gap(layout, GAP_PARAGRAPH);
		break;
	case ROLE_PARAGRAPH:
		widen_gap(layout, GAP_PARAGRAPH);
		break;
	case ROLE_HYPHEN:
		if (is_start)
			add_visible(layout, "-", 1);
		break;
	case ROLE_INLINE:
	case ROLE_HIDDEN:
	case ROLE_NOTE:
		break;
	}
}

/*
 * Lays out `first` and the nodes after it in its parent, and lists the notes that it passes over.
 * It does not recurse, since tags that are never closed make a tree of any depth.
 */
static void add_nodes(struct layout *layout, const xmlNode *first,
		      enum role (*role_of)(const xmlNode *element), struct buffer *notes)
{
	for (const xmlNode *node = first; node;) {
		if (node->type == XML_TEXT_NODE || node->type == XML_CDATA_SECTION_NODE) {
			add_characters(layout, node->content ? (const char *)node->content : "");
		} else if (node->type == XML_ELEMENT_NODE) {
			enum role role = role_of(node);

			mark_edge(layout, role, true);
			if (role == ROLE_NOTE) {
				buffer_add(notes, &node, sizeof(const xmlNode *));
			} else if (node->children && role != ROLE_HIDDEN) {
				node = node->children;
				continue;
			}
			mark_edge(layout, role, false);
		}
		while (!node->next && node->parent && node->parent != first->parent) {
			node = node->parent;
			mark_edge(layout, role_of(node), false);
		}
		node = node->next;
	}
}

void markup_add_text(const xmlDoc *document, enum role (*role_of)(const xmlNode *element),
		     struct buffer *out)
{
	CLEANUP(buffer_finish) struct buffer notes = {0};
	struct layout layout = {.out = out, .start = out->size};

	add_nodes(&layout, document->children, role_of, &notes);
	for (size_t i = 0; i < notes.size / sizeof(const xmlNode *); i++)
		add_nodes(&layout, ((const xmlNode **)notes.data)[i]->children, role_of, &notes);
	out->failed |= notes.failed;
	if (out->size > layout.start)
		buffer_add_text(out, "\n");
}

bool markup_is_one_of(const xmlNode *element, const char *names)
{
	char word[64];

	return snprintf(word, sizeof(word), " %s ", element->name) < (int)sizeof(word) &&
	       strstr(names, word);
}

const char *markup_attribute(const xmlNode *element, const char *name)
{
	for (const xmlAttr *attribute = element->properties; attribute; attribute = attribute->next)
		if (strcmp((const char *)attribute->name, name) == 0)
			return attribute->children && attribute->children->content
				       ? (const char *)attribute->children->content
				       : "";
	return NULL;
}

void markup_free(xmlDoc **document)
{
	xmlFreeDoc(*document);
}
