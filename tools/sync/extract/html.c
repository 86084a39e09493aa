/* The text of a web page as a reader sees it, without its menus. */
#include "tools/common/decode.h"
#include "tools/sync/extract/extract.h"
#include "tools/sync/extract/markup.h"

#include <libxml/HTMLparser.h>
#include <libxml/HTMLtree.h>
#include <strings.h>

/* XML_PARSE_HUGE lifts limits at which the parser would drop the rest without a word. */
#define OPTIONS                                                                                    \
	(HTML_PARSE_RECOVER | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING | HTML_PARSE_NONET |       \
	 HTML_PARSE_IGNORE_ENC | XML_PARSE_HUGE)

/* The sign beside a heading that links to that heading. */
static bool is_permalink(const xmlNode *element)
{
	const char *target = markup_attribute(element, "href");
	const xmlNode *text = element->children;

	return target && target[0] == '#' && text && !text->next && text->type == XML_TEXT_NODE &&
	       (xmlStrEqual(text->content, BAD_CAST "¶") ||
		xmlStrEqual(text->content, BAD_CAST "#"));
}

static bool is_hidden(const xmlNode *element)
{
	const char *role = markup_attribute(element, "role");
	const char *hidden = markup_attribute(element, "hidden");

	return markup_is_one_of(element, " script style template nav svg select iframe ") ||
	       (role && (strcmp(role, "navigation") == 0 || strcmp(role, "search") == 0)) ||
	       (hidden && strcmp(hidden, "until-found") != 0) || is_permalink(element);
}

static enum role role_in_html(const xmlNode *element)
{
	if (is_hidden(element))
		return ROLE_HIDDEN;
	if (markup_is_one_of(element, " pre textarea "))
		return ROLE_PREFORMATTED;
	if (markup_is_one_of(element, " td th "))
		return ROLE_CELL;
	if (markup_is_one_of(element, " p h1 h2 h3 h4 h5 h6 title blockquote table dl hr section "
				      "article aside header footer main figure "))
		return ROLE_PARAGRAPH;
	if (markup_is_one_of(element,
			     " br div li ul ol dt dd tr caption figcaption address details "
			     "summary form fieldset legend center "))
		return ROLE_LINE;
	return markup_is_one_of(element, " img button input label ") ? ROLE_WORD : ROLE_INLINE;
}

static xmlDoc *parse(struct span page, const char *encoding)
{
	return htmlReadMemory(page.data, (int)page.size, NULL, encoding, OPTIONS);
}

/* The encoding that the page's head gives, or NULL. It lasts as long as the document. */
static const char *declared_encoding(xmlDoc *document)
{
	xmlNode *head = xmlFirstElementChild(xmlDocGetRootElement(document));
	const char *name = (const char *)htmlGetMetaEncoding(document);

	for (xmlNode *meta = xmlFirstElementChild(head); meta && !name;
	     meta = xmlNextElementSibling(meta))
		if (markup_is_one_of(meta, " meta "))
			name = markup_attribute(meta, "charset");
	/* The HTML standard makes the one a name for the other. */
	if (name && strcasecmp(name, "iso-8859-1") == 0)
		return "windows-1252";
	return name && decode_knows(name) ? name : NULL;
}

int extract_html(struct span file, const char *encoding, struct buffer *text, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer page = {0};
	int rc = decode_text(file, NULL, &page, err);

	if (rc == -EILSEQ) {
		CLEANUP(markup_free) xmlDoc *as_bytes = parse(file, "ISO-8859-1");
		const char *declared = as_bytes ? declared_encoding(as_bytes) : NULL;

		if (declared)
			rc = decode_text(file, declared, &page, err);
		if (rc < 0 && encoding)
			rc = decode_text(file, encoding, &page, err);
	}
	if (rc < 0 || page.size == 0)
		return rc;

	CLEANUP(markup_free) xmlDoc *document = parse(buffer_span(&page), "UTF-8");
	const xmlError *failure = xmlGetLastError();

	if (!document || (failure && failure->code == XML_ERR_NO_MEMORY))
		return error_nomem(err);
	markup_add_text(document, role_in_html, text);
	return 0;
}
