/* The answers recorded from Chroma are tried through a mount, in tests/search/test_filters.py. */
#include "tests/unit/format/support.h"

#include "store/format/filter/filter.h"
#include "store/format/filter/pattern.h"
#include "store/format/json/json.h"
#include "store/format/json/limits.h"

static int try_filter(const char *where, const char *where_document, const char *metadata,
		      struct span document)
{
	struct filter *filter;
	int rc = filter_parse(span_of(where), span_of(where_document), false, &filter, &err);

	if (rc == 0)
		rc = filter_match(filter, span_of("id"), span_of(metadata), document, &err);
	filter_destroy(filter);
	return rc;
}

static int try_pattern(const char *pattern, struct span document)
{
	CLEANUP(buffer_finish) struct buffer json = {0};

	buffer_add_text(&json, "{\"$regex\":");
	json_add_string(&json, span_of(pattern));
	buffer_add_text(&json, "}");
	return try_filter(NULL, json.data, NULL, document);
}

static int try_chroma_pattern(const char *pattern, const char *document)
{
	CLEANUP(buffer_finish) struct buffer rewritten = {0};
	int rc = pattern_from_chroma(span_of(pattern), &rewritten, &err);

	return rc < 0 ? rc : try_pattern(rewritten.data, span_of(document));
}

static void chromas_patterns_keep_their_meaning_or_are_refused(void **state)
{
	/* A pattern, a text that it matches, and one that it does not. */
	static const char *const kept[][3] = {
		{"\\<cat\\>", "a cat b", "<concat>"},
		{"\\u00e9|\\U0001F600|[\\u{3b1}-\\x{3b3}]", "é", "u00e9"},
		{"^[[:alpha:]]+$", "cafe", "café"},
		{"^x\\w", "xé", "x²"},
		{"\\v", "\v", "\n"},
		{"(?m)^$", "a\n", "a"},
		{"\\p{Katakana}", "カ", "ー"},
		{"(?i)^(?P<pet>cat|dog){1,2}?[]^-]\\b", "CatDog-x", "cat- "},
	};
	static const char *const refused[] = {
		"[a-z&&[^aeiou]]", "[a-z--c]", "[a[bc]]", "a++",      "(?=a)", "(?<!a)",
		"(a)\\1",	   "(?x)a b",  "\\Qa\\E", "(*CRLF)a", "a{,2}", "\\b{start-half}",
		"(?i)\\p{Lu}",	   "[\\w-a]",  "[a",	  "\\",
	};

	for (size_t i = 0; i < COUNT_OF(kept); i++) {
		assert_int_equal(try_chroma_pattern(kept[i][0], kept[i][1]), 1);
		assert_int_equal(try_chroma_pattern(kept[i][0], kept[i][2]), 0);
	}
	for (size_t i = 0; i < COUNT_OF(refused); i++)
		assert_int_equal(try_chroma_pattern(refused[i], "a"), -EINVAL);
}

static void patterns_know_unicode_and_combining_marks(void **state)
{
	const struct {
		const char *pattern, *document;
		int matches;
	} cases[] = {
		{"^\\w+$", "हिन्दी", 1},
		{"^[\\w-]+$", "a-e\xcc\x81", 1},
		{"\\W", "e\xcc\x81", 0},
		{"[\\W]", "e\xcc\x81_", 0},
		{"^[^\\W\\d]+$", "e\xcc\x81", 1},
		{"[\\W]", "a-b", 1},
		{"cafe\\b", "cafe\xcc\x81", 0},
		{"\\bcafe\\b", "a cafe", 1},
		{"e\\B", "e\xcc\x81", 1},
		{"^\\\\w$", "\\w", 1},
		{"^\\Q\\w[\\E\\w$", "\\w[a", 1},
		{"^[]\\w]+$", "]a", 1},
		{"^[[:digit:]\\w]+$", "1a", 1},
		{"[\\b]", "\b", 1},
		{"(?#[)^\\w$", "a", 1},
		{"(*UCP)a|b", "b", 1},
		{"a$", "a\n", 0},
		{"(?i)É", "é", 1},
		{"^.$", "🦦", 1},
		{"(a)\\1(?=b)", "aab", 1},
		{"^$", "", 1},
		{".*", NULL, 0},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		if (try_pattern(cases[i].pattern, span_of(cases[i].document)) != cases[i].matches)
			fail_msg("%s gives the wrong answer", cases[i].pattern);
	assert_int_equal(try_pattern("b$", LITERAL("a\0b")), 1);
}

static void a_runaway_pattern_is_an_error(void **state)
{
	CLEANUP(buffer_finish) struct buffer once = sandwich("", "a", 60, "!");
	/* Each start stays below PCRE2's own limit. */
	CLEANUP(buffer_finish)
	struct buffer everywhere = sandwich("", "aaaaaaaaaaaaaaaaaa!", 20000, "");

	assert_refused(try_pattern("(a+)+$", buffer_span(&once)), EINVAL,
		       "$regex: the pattern ran past");
	assert_refused(try_pattern("(a+)+$", buffer_span(&everywhere)), EINVAL, "match limit");
}

static void a_sound_pattern_works_on_a_long_document(void **state)
{
	CLEANUP(buffer_finish) struct buffer document = sandwich("", "some words ", 20000, "end");

	assert_int_equal(try_pattern("^(\\w| )*end$", buffer_span(&document)), 1);
	assert_int_equal(try_pattern("\\w+\\d", buffer_span(&document)), 0);
}

static void a_bad_filter_names_its_operator_or_key(void **state)
{
	const struct refusal refusals[] = {
		{"\"secret\"", "where: expected an object"},
		{"{\"k\":null}", "\"k\""},
		{"{\"k\":{}}", "no operator"},
		{"{\"k\":{\"$gt\":[\"secret\"]}}", "\"k\": $gt: "},
		{"{\"k\":{\"$prefix\":1}}", "$prefix: expected a string"},
		{"{\"k\":{\"$glob\":\"[secret\"}}", "$glob: bad glob"},
		{"{\"k\":{\"$in\":[[\"secret\"]]}}", "$in: "},
		{"{\"k\":{\"$exists\":1}}", "$exists: "},
		{"{\"k\":{\"$regex\":\"secret\"}}", "\"$regex\""},
		{"{\"k\":1,\"k\":2}", "twice"},
		{"{\"$not\":{\"k\":1}}", "\"$not\""},
		{"{\"$or\":[]}", "$or: "},
		{"{\"$and\":[{},2]}", "$and: item 2"},
	};

	for (size_t i = 0; i < COUNT_OF(refusals); i++)
		assert_refused(try_filter(refusals[i].input, NULL, NULL, ABSENT), EINVAL,
			       refusals[i].message);
	assert_refused(try_pattern("(secret", ABSENT), EINVAL, "$regex: bad pattern at byte 7");
	assert_refused(try_pattern("\\C", ABSENT), EINVAL, "bad pattern");
}

static void filters_have_limits(void **state)
{
	CLEANUP(buffer_finish)
	struct buffer deep =
		sandwich("", "{\"$or\":[", LIMIT_NESTING / 2 - 1, "{\"k\":{\"$gt\":1}}");
	CLEANUP(buffer_finish)
	struct buffer deeper = sandwich("", "{\"$or\":[", LIMIT_NESTING / 2, "{}");
	CLEANUP(buffer_finish)
	struct buffer wide = sandwich("{\"$and\":[", "{\"k\":1},", LIMIT_CONDITIONS, "{\"k\":1}]}");
	CLEANUP(buffer_finish)
	struct buffer list = sandwich("{\"k\":{\"$in\":[", "\"some id\",", 200000, "2]}}");
	CLEANUP(buffer_finish)
	struct buffer patterns =
		sandwich("{\"$or\":[", "{\"$regex\":\"a\"},", LIMIT_PATTERNS + 1, "{}]}");

	add_repeated(&deep, "]}", LIMIT_NESTING / 2 - 1);
	assert_int_equal(try_filter(deep.data, NULL, "{\"k\":2}", ABSENT), 1);
	assert_int_equal(try_filter(list.data, NULL, "{\"k\":2}", ABSENT), 1);
	assert_refused(try_filter(deeper.data, NULL, NULL, ABSENT), EFBIG, "nesting");
	assert_refused(try_filter(wide.data, NULL, NULL, ABSENT), EFBIG, "$in");
	assert_refused(try_filter(NULL, patterns.data, NULL, ABSENT), EFBIG, "patterns");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(chromas_patterns_keep_their_meaning_or_are_refused),
		cmocka_unit_test(patterns_know_unicode_and_combining_marks),
		cmocka_unit_test(a_runaway_pattern_is_an_error),
		cmocka_unit_test(a_sound_pattern_works_on_a_long_document),
		cmocka_unit_test(a_bad_filter_names_its_operator_or_key),
		cmocka_unit_test(filters_have_limits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
