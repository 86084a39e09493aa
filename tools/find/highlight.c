#include "tools/find/highlight.h"

#include "index/keywords/language.h"
#include "tools/common/answer.h"
#include "tools/common/terminal.h"
#include "tools/import/target.h"

#include <stdlib.h>

int highlighter_init(struct highlighter *highlighter, const struct search_scope *scope,
		     struct span words, struct error *err)
{
	json_auto_t *config = NULL;

	if (target_read_json(scope->collection, "config.json", &config, err) < 0)
		return error_result(err);
	struct span name = answer_string(json_object_get(config, "keywords"), "language");
	const char *language = name.data ? language_find(name) : NULL;

	highlighter->analyzer.language = language ? language : DEFAULT_LANGUAGE;
	return keyword_query_parse(&highlighter->query, highlighter->analyzer.language, words, err);
}

static bool is_wanted(const struct keyword_query *query, const struct token *token)
{
	for (size_t i = 0; i < query->count; i++)
		if (query->terms[i].term == token->term)
			return true;
	return false;
}

void highlighter_add(struct highlighter *highlighter, struct buffer *out, struct span line)
{
	CLEANUP(free_pointer) bool *is_marked = calloc(line.size + 1, sizeof(bool));
	struct analyzer *analyzer = &highlighter->analyzer;
	struct error ignored;

	if (!is_marked || analyzer_run(analyzer, line, &ignored) < 0) {
		out->failed = true;
		return;
	}
	for (size_t i = 0; i < analyzer->count; i++) {
		struct range at = analyzer->tokens[i].at;

		if (is_wanted(&highlighter->query, &analyzer->tokens[i]))
			memset(is_marked + at.start, true, at.end - at.start);
	}
	for (size_t start = 0, end = 0; start < line.size; start = end) {
		while (end < line.size && is_marked[end] == is_marked[start])
			end++;
		buffer_add_text(out, is_marked[start] ? COLOUR_MATCH : "");
		add_escaped(out, (struct span){line.data + start, end - start});
		buffer_add_text(out, is_marked[start] ? COLOUR_END : "");
	}
}

void highlighter_finish(struct highlighter *highlighter)
{
	keyword_query_finish(&highlighter->query);
	analyzer_finish(&highlighter->analyzer);
}
