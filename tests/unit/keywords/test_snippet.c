/* Which piece of a text a hit shows. */
#include "tests/unit/testing.h"

#include "index/keywords/snippet.h"

#include <stdio.h>

static const char *shown(const char *words, const char *text)
{
	CLEANUP(analyzer_finish) struct analyzer analyzer = {.language = "english"};
	CLEANUP(keyword_query_finish) struct keyword_query query = {0};
	struct range all = {0, (uint32_t)strlen(text)};
	static char copy[SNIPPET_BYTES + 1];
	struct snippet snippet;
	struct error err;

	assert_int_equal(keyword_query_parse(&query, "english", span_of(words), &err), 0);
	assert_int_equal(snippet_choose(&analyzer, &query, span_of(text), all, &snippet, &err), 0);
	snprintf(copy, sizeof(copy), "%.*s", (int)(snippet.at.end - snippet.at.start),
		 text + snippet.at.start);
	return copy;
}

static void it_is_the_line_with_most_of_the_words(void **state)
{
	assert_string_equal(
		shown("knead the dough", "Dough, dough.\n\n  Kneading dough. \r\nRest."),
		"  Kneading dough.");
	assert_string_equal(shown("red fox", "A fox is red.\n\nA red fox.\n"), "A red fox.");
	assert_string_equal(shown("max_size", "The max size.\nSet max_size."), "Set max_size.");
	assert_string_equal(shown("\"to be\" cat", "A cat.\nA cat is to\nbe fed."),
			    "A cat is to\nbe fed.");
}

static void it_goes_on_to_the_end_of_a_sentence(void **state)
{
	assert_string_equal(shown("keys", "Intro.\nRotate the keys\noften.\nMore."),
			    "Rotate the keys\noften.");
	assert_string_equal(shown("keys", "# Keys\n\nText."), "# Keys");
	assert_string_equal(shown("keys", "keys\nb\nc\nd"), "keys\nb\nc");
}

static void a_long_line_is_cut_around_the_words(void **state)
{
	CLEANUP(buffer_finish) struct buffer prose = {0};
	CLEANUP(buffer_finish) struct buffer unspaced = {0};

	for (int i = 0; i < 200; i++) {
		buffer_add_text(&prose, i == 100 ? "Now knead it. " : "Something else. ");
		buffer_add_text(&unspaced, i == 100 ? "数据库" : "别的东西");
	}

	const char *snippet = shown("knead", prose.data);
	assert_memory_equal(snippet, "Now knead it. Some", 18);
	assert_int_equal(strstr(prose.data, snippet)[strlen(snippet)], ' ');
	snippet = shown("数据库", unspaced.data);
	assert_mentions(snippet, "数据库");
	assert_true(!utf8_is_continuation(snippet[0]) && strlen(snippet) % 3 == 0);
}

static void front_matter_is_shown_only_if_there_is_nothing_else(void **state)
{
	assert_string_equal(shown("kettle", "---\ntitle: Kettle\n---\n\nBoil it."), "Boil it.");
	assert_string_equal(shown("x", "\xEF\xBB\xBF---\r\na: x\r\n...\r\nBoil it."), "Boil it.");
	assert_string_equal(shown("kettle", "---\ntitle: Kettle.\n---\n"), "title: Kettle.");
	assert_string_equal(shown("kettle", "---\nA kettle.\n---\nMore."), "A kettle.");
}

static void without_the_words_it_is_the_first_line_that_shows(void **state)
{
	assert_string_equal(shown("x", "\n===\n\nFirst.\nSecond."), "First.");
	assert_string_equal(shown("x", "\n\n🦦\n"), "🦦");
	assert_string_equal(shown("x", ""), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_is_the_line_with_most_of_the_words),
		cmocka_unit_test(it_goes_on_to_the_end_of_a_sentence),
		cmocka_unit_test(a_long_line_is_cut_around_the_words),
		cmocka_unit_test(front_matter_is_shown_only_if_there_is_nothing_else),
		cmocka_unit_test(without_the_words_it_is_the_first_line_that_shows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
