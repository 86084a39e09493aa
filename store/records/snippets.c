#include "store/records/snippets.h"

#include "index/keywords/sections.h"

#include <stdlib.h>
#include <sys/param.h>

/* The words decide where to look unless they gave less than this share of a hybrid score. */
#define KEYWORD_SHARE_MIN 0.25F

int hit_list_parse_words(struct hit_list *list, const struct query *query, const char *language,
			 struct error *err)
{
	struct span text = query->subject == QUERY_LIKE ? (struct span){0} : query->text;
	struct error ignored;

	if (list->words)
		return 0;
	list->words = calloc(1, sizeof(*list->words));
	if (!list->words)
		return error_nomem(err);
	/* The limits are for keyword search. A vector search just does without the words. */
	if (query->mode == MODE_VECTOR && keyword_query_check(text, &ignored) < 0)
		text = (struct span){0};
	return keyword_query_parse(list->words, language, text, err);
}

size_t line_at(struct line_counter *counter, struct span text, size_t offset)
{
	size_t breaks = 0;

	for (size_t at = MIN(offset, counter->offset), end = MAX(offset, counter->offset); at < end;
	     breaks++) {
		const char *found = memchr(text.data + at, '\n', end - at);

		if (!found)
			break;
		at = (size_t)(found - text.data) + 1;
	}
	counter->breaks =
		offset > counter->offset ? counter->breaks + breaks : counter->breaks - breaks;
	counter->offset = offset;
	return counter->breaks + 1;
}

void content_set_snippet(struct hit_content *content, struct range snippet,
			 struct line_counter *lines)
{
	content->line = line_at(lines, content->text, snippet.start);
	content->end_line = line_at(lines, content->text, snippet.end);
	if (content->text.data)
		content->snippet = span_between(content->text, snippet.start, snippet.end);
}

/* The best section need not be the one with the phrase. */
static int look_for_phrase(struct analyzer *analyzer, const struct keyword_query *words,
			   struct span text, struct snippet *best, struct error *err)
{
	for (size_t start = 0, end; !best->has_phrase && start < text.size; start = end) {
		struct snippet other;

		end = section_end(text, start, SECTION_BYTES);

		int rc =
			snippet_choose(analyzer, words, text,
				       (struct range){(uint32_t)start, (uint32_t)end}, &other, err);
		if (rc < 0)
			return rc;
		if (other.has_phrase)
			*best = other;
	}
	return 0;
}

/* Looks in the section that the keywords found, in the passage that the vector found, or in both.
 */
static int choose(struct analyzer *analyzer, const struct keyword_query *words,
		  const struct hit *hit, struct snippet *best, struct error *err)
{
	struct span text = hit->content->text;
	struct range passage = hit->content->passage_range;
	bool has_section = hit->section.end > 0;
	int rc = 0;

	if (hit->is_on_passage || !has_section) {
		/* One vector may stand for any amount of text. */
		if (!hit->is_on_passage)
			passage = (struct range){0, (uint32_t)section_end(text, 0, SECTION_BYTES)};
		rc = snippet_choose(analyzer, words, text, passage, best, err);
	}
	if (rc == 0 && has_section &&
	    (!hit->is_on_passage || hit->keyword_score >= KEYWORD_SHARE_MIN * hit->score)) {
		struct snippet other;

		rc = snippet_choose(analyzer, words, text, hit->section, &other, err);
		if (!hit->is_on_passage || other.score > best->score)
			*best = other;
	}
	if (rc == 0 && hit->has_score && words->phrase_count)
		rc = look_for_phrase(analyzer, words, text, best, err);
	return rc;
}

int hits_add_snippets(struct hit_list *list, struct hit *hits, size_t count, struct error *err)
{
	CLEANUP(analyzer_finish) struct analyzer analyzer = {.language = list->words->language};

	for (struct hit *hit = hits; hit < hits + count; hit++) {
		struct hit_content *content = arena_allocate(&list->contents, sizeof(*content));
		struct snippet snippet = {0};
		int rc = content ? choose(&analyzer, list->words, hit, &snippet, err)
				 : error_nomem(err);

		if (rc < 0)
			return rc;
		*content = *hit->content;
		content_set_snippet(content, snippet.at, &(struct line_counter){0});
		hit->content = content;
	}
	return 0;
}
