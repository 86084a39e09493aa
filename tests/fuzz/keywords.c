/* The input is a query, a line break and a text. The text is split, indexed, searched and shown. */
#include "index/keywords/inverted_index.h"
#include "index/keywords/snippet.h"

#include <assert.h>
#include <math.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int compare_owners(void *context, uint32_t a, uint32_t b)
{
	return (a > b) - (a < b);
}

static void search(struct analyzer *analyzer, struct keyword_query *query, struct span text)
{
	CLEANUP(counted_text_finish) struct counted_text counted = {0};
	struct keyword_search wanted = {.k = 2, .compare = compare_owners};
	struct inverted_index *index;
	struct keyword_hit hits[2];
	uint64_t owners = 7;
	struct error err;

	assert(text_count_terms(analyzer, text, &counted, &err) == 0);
	assert(inverted_index_create(&index, &err) == 0);
	for (uint32_t owner = 0; owner < 3; owner++)
		assert(inverted_index_add(index, owner, &counted, &err) == 0);
	inverted_index_remove(index, 0);
	inverted_index_remove(index, 2);

	int found = inverted_index_search(index, query, &wanted, hits, &err);
	assert(found == 0 || (found == 1 && hits[0].owner == 1 && isfinite(hits[0].score) &&
			      hits[0].score > 0 && hits[0].section.end <= text.size));
	assert(inverted_index_narrow(index, query, &owners, 1, &err) == 0);
	assert(phrases_match(query->phrases, query->phrase_count, text, &err) >= 0);
	inverted_index_destroy(index);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const languages[] = {"english", "none", "french", "greek"};
	CLEANUP(analyzer_finish) struct analyzer analyzer = {.language = languages[size % 4]};
	CLEANUP(keyword_query_finish) struct keyword_query query = {0};
	const uint8_t *line_break = memchr(data, '\n', size);
	struct span words = {(const char *)data, line_break ? (size_t)(line_break - data) + 1 : 0};
	struct span text = {words.data + words.size, size - words.size};
	struct error err;

	if (keyword_query_parse(&query, analyzer.language, words, &err) < 0)
		return 0;
	search(&analyzer, &query, text);
	for (size_t start = 0, end; start < text.size; start = end) {
		struct snippet snippet;

		end = section_end(text, start, 64 << size % 5);
		assert(end > start && end <= text.size);
		assert(snippet_choose(&analyzer, &query, text,
				      (struct range){(uint32_t)start, (uint32_t)end}, &snippet,
				      &err) == 0);
		assert(snippet.at.start <= snippet.at.end && snippet.at.end <= text.size &&
		       snippet.at.end - snippet.at.start <= SNIPPET_BYTES);
	}
	return 0;
}
