/* The rules of the tokeniser, on a tiny vocabulary. tests/text compares it with a reference. */
#include "index/text/wordpiece.h"
#include "tests/unit/testing.h"

static const char vocabulary[] = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n" /* 0 to 4 */
				 "un\r\n##able\n##a\na\ncafe\n"		/* 5 to 9 */
				 "Café\n,\n中\n[\n]\n"			/* 10 to 14 */
				 "twice\ntwice";

static void expect_ids(const struct wordpiece_options *options, const char *text, size_t most,
		       const char *wanted)
{
	CLEANUP(buffer_finish) struct buffer shown = {0};
	struct wordpiece *tokeniser = NULL;
	struct error err;
	int32_t ids[128];

	assert_int_equal(wordpiece_create(span_of(vocabulary), options, &tokeniser, &err), 0);
	size_t count = wordpiece_encode(tokeniser, span_of(text), ids, most);
	wordpiece_destroy(tokeniser);
	for (size_t i = 0; i < count; i++)
		buffer_printf(&shown, i ? " %d" : "%d", ids[i]);
	assert_string_equal(shown.data, wanted);
}

static void expect(const char *text, const char *wanted)
{
	expect_ids(&wordpiece_defaults, text, 128, wanted);
}

static void words_take_their_longest_pieces(void **state)
{
	expect("unable una", "2 5 6 5 7 3");
	expect("unx a", "2 1 8 3");
	expect("twice", "2 16 3");
}

static void text_is_normalised(void **state)
{
	expect("  CAFÉ,cafe\u0301\u00a0a中a", "2 9 11 9 8 12 8 3");
	expect("un\u200b\x01"
	       "able",
	       "2 5 6 3");
	expect("", "2 3");
	expect(" \n\t", "2 3");
}

static void a_cased_model_keeps_case_and_accents(void **state)
{
	struct wordpiece_options cased = wordpiece_defaults;

	cased.lower_case = cased.strip_accents = false;
	expect_ids(&cased, "Café café", 128, "2 10 1 3");
}

static void special_tokens_stand_for_themselves(void **state)
{
	expect("a[MASK]a [mask] [[SEP]", "2 8 4 8 13 1 14 13 3 3");
}

static void an_overlong_word_is_unknown(void **state)
{
	char word[102] = "";

	memset(word, 'a', 100);
	expect_ids(&wordpiece_defaults, word, 5, "2 8 7 7 3");
	word[100] = 'a';
	expect(word, "2 1 3");
}

static void a_vocabulary_needs_its_special_tokens(void **state)
{
	struct wordpiece *tokeniser = NULL;
	struct error err;

	assert_int_equal(
		wordpiece_create(span_of("[CLS]\n[UNK]\n"), &wordpiece_defaults, &tokeniser, &err),
		-EINVAL);
	assert_mentions(err.message, "[SEP]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(words_take_their_longest_pieces),
		cmocka_unit_test(text_is_normalised),
		cmocka_unit_test(a_cased_model_keeps_case_and_accents),
		cmocka_unit_test(special_tokens_stand_for_themselves),
		cmocka_unit_test(an_overlong_word_is_unknown),
		cmocka_unit_test(a_vocabulary_needs_its_special_tokens),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
