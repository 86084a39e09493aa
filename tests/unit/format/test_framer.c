#include "tests/unit/format/support.h"

#include "store/format/json/framer.h"
#include "store/format/json/grammar.h"

#include <jansson.h>

/* Feeds pieces of `step` bytes, then the end. Gives "LINE:VALUE|" for each value, and "LINE!" for a
 * failure. */
static int frame(enum framing framing, struct span text, size_t step, struct buffer *out)
{
	struct framer *framer;
	struct span value;
	int rc = framer_create(framing, &framer, &err);

	buffer_set(out, span_of(""));
	for (size_t at = 0; rc == 0 && at < text.size; at += step) {
		framer_feed(framer, (struct span){text.data + at,
						  step < text.size - at ? step : text.size - at});
		while ((rc = framer_next(framer, &value, &err)) == 1)
			buffer_printf(out, "%zu:%.*s|", framer_line(framer), (int)value.size,
				      value.data);
	}
	if (rc == 0 && (rc = framer_end(framer, &value, &err)) == 1)
		buffer_printf(out, "%zu:%.*s|", framer_line(framer), (int)value.size, value.data);
	if (rc < 0)
		buffer_printf(out, "%zu!", framer_line(framer));
	framer_destroy(framer);
	return rc;
}

static void assert_frames(enum framing framing, struct span text, const char *wanted)
{
	CLEANUP(buffer_finish) struct buffer out = {0};

	for (size_t step = 1; step <= text.size; step++) {
		frame(framing, text, step, &out);
		assert_string_equal(out.data, wanted);
	}
}

static void values_are_the_same_in_pieces_of_any_size(void **state)
{
	assert_frames(FRAME_ONE, LITERAL("\n {\n \"a\": [1, -2.5e+3, \"]}\\\"\"]\n}\r\n"),
		      "2:{\n \"a\": [1, -2.5e+3, \"]}\\\"\"]\n}|");
	assert_frames(FRAME_ONE, LITERAL(" \n"), "");
	assert_frames(FRAME_RECORDS, LITERAL("{}{\"a\":true}\n[\n{} ,\n{\"b\":[]}]\n[]"),
		      "1:{}|1:{\"a\":true}|3:{}|4:{\"b\":[]}|");
	assert_frames(FRAME_REQUESTS, LITERAL("1 2\r\n\n[3]{}\n  two words \nlast"),
		      "1:1 2|3:[3]|3:{}|4:two words|5:last|");
}

static void marks_and_utf16_become_utf8(void **state)
{
	assert_frames(FRAME_ONE, LITERAL("\xef\xbb\xbf[1]"), "1:[1]|");
	assert_frames(FRAME_ONE, LITERAL("\xff\xfe[\0\"\0\xe9\0\x3e\xd8\xa6\xdd\"\0]\0"),
		      "1:[\"é🦦\"]|");
	assert_frames(FRAME_REQUESTS, LITERAL("\xfe\xff\0h\x67\x71\0\r\0\n"), "1:h東|");
	assert_frames(FRAME_REQUESTS, LITERAL("\xef\xbb\x80\n"), "1:\xef\xbb\x80|");
	assert_frames(FRAME_RECORDS, LITERAL("\xff\xfe{\0}\0{\0\"\0\xa6\xdd\"\0"), "1:{}|1!");
	assert_frames(FRAME_ONE, LITERAL("\xef\xbb"), "1!");
}

static void a_failure_names_the_line_where_its_record_began(void **state)
{
	assert_frames(FRAME_RECORDS, LITERAL("{}\n{\"a\":[1,2\n{}\n"), "1:{}|2!");
	assert_frames(FRAME_RECORDS, LITERAL("{}\n{\"a\":\n{}\n{}\n"), "1:{}|2!");
	assert_frames(FRAME_RECORDS, LITERAL("{}\n{\"a\":\"cut\n{}\n"), "1:{}|2!");
	assert_frames(FRAME_RECORDS, LITERAL("{}\n\n\ny\n"), "1:{}|4!");
	assert_frames(FRAME_RECORDS, LITERAL("[{},{}"), "1:{}|1:{}|1!");
}

/* The last byte is the first that cannot be right. */
static void assert_fails_at_last_byte(enum framing framing, struct span text)
{
	struct framer *framer;
	struct span value;

	assert_ok(framer_create(framing, &framer, &err));
	framer_feed(framer, (struct span){text.data, text.size - 1});
	for (int rc = 1; rc == 1;)
		assert_ok(rc = framer_next(framer, &value, &err));
	framer_feed(framer, (struct span){text.data + text.size - 1, 1});
	assert_refused(framer_next(framer, &value, &err), EINVAL, "line");
	assert_refused(framer_next(framer, &value, &err), EINVAL, "line");
	assert_refused(framer_end(framer, &value, &err), EINVAL, "line");
	framer_destroy(framer);
}

static void bad_bytes_fail_at_once(void **state)
{
	const char *const one[] = {"{b",
				   "y",
				   "5",
				   "\"",
				   "[N",
				   "[-I",
				   "[01",
				   "[1.e",
				   "[1e,",
				   "[1,]",
				   "[1}",
				   "[1 2",
				   "[tru ",
				   "{\"a\",",
				   "{\"a\":1,}",
				   "[\"secret\n",
				   "[\"\t",
				   "[\"\\x",
				   "[\"\\u12g",
				   "[\"\\udc00",
				   "[\"\\ud800\"",
				   "[\"\\ud800\\u0041",
				   "[\"\xc0",
				   "[\"\xe0\x80",
				   "[\"\xed\xa0",
				   "[\"\xf4\x90",
				   "[\"\xc3\"",
				   "{}{",
				   "[]\nx"};
	const char *const records[] = {"y", "[1", "[[", "[{}{", "[{},]", "{},", "]"};

	for (size_t i = 0; i < COUNT_OF(one); i++)
		assert_fails_at_last_byte(FRAME_ONE, span_of(one[i]));
	for (size_t i = 0; i < COUNT_OF(records); i++)
		assert_fails_at_last_byte(FRAME_RECORDS, span_of(records[i]));
	assert_fails_at_last_byte(FRAME_REQUESTS, LITERAL("{}}"));
	for (enum framing framing = FRAME_ONE; framing <= FRAME_REQUESTS; framing++)
		assert_fails_at_last_byte(framing, LITERAL("\0"));
}

static void rubbish_after_the_only_value_withholds_it(void **state)
{
	CLEANUP(buffer_finish) struct buffer out = {0};

	assert_refused(frame(FRAME_ONE, LITERAL("[1]\n[2]\n"), 100, &out), EINVAL,
		       "line 2, column 1");
	assert_string_equal(out.data, "2!");
}

static void more_may_follow_an_end(void **state)
{
	struct framer *framer;
	struct span value;

	assert_ok(framer_create(FRAME_REQUESTS, &framer, &err));
	framer_feed(framer, LITERAL("[1,"));
	assert_int_equal(framer_next(framer, &value, &err), 0);
	assert_refused(framer_end(framer, &value, &err), EINVAL, "unfinished");
	framer_feed(framer, LITERAL("2]"));
	assert_int_equal(framer_next(framer, &value, &err), 1);
	assert_true(span_equal(value, LITERAL("[1,2]")));
	assert_int_equal(framer_end(framer, &value, &err), 0);
	for (int i = 0; i < 2; i++) {
		framer_feed(framer, LITERAL("cats"));
		assert_int_equal(framer_next(framer, &value, &err), 0);
		assert_int_equal(framer_end(framer, &value, &err), 1);
		assert_true(span_equal(value, LITERAL("cats")));
	}
	framer_destroy(framer);
}

static void limits_are_exact(void **state)
{
	for (size_t extra = 0; extra < 2; extra++) {
		CLEANUP(buffer_finish)
		struct buffer deep = sandwich("", "[", LIMIT_NESTING + extra, "");
		CLEANUP(buffer_finish)
		struct buffer large = sandwich("[\"", "a", LIMIT_FILE - 4 + extra, "\"]\n");
		struct framer *framer;
		struct span value;

		add_repeated(&deep, "]", LIMIT_NESTING + extra);
		assert_int_equal(grammar_check(buffer_span(&deep), &err), extra ? -EFBIG : 0);
		assert_ok(framer_create(FRAME_ONE, &framer, &err));
		framer_feed(framer, buffer_span(&large));
		assert_int_equal(framer_next(framer, &value, &err), extra ? -EFBIG : 1);
		framer_destroy(framer);
	}
}

static void endless_padding_is_refused_and_not_kept(void **state)
{
	CLEANUP(buffer_finish) struct buffer blank = sandwich("", " \n", 1 << 19, "");
	struct framer *framer;
	struct span value;
	int rc = framer_create(FRAME_RECORDS, &framer, &err);

	for (size_t fed = 0; rc == 0 && fed <= LIMIT_FILE; fed += blank.size) {
		framer_feed(framer, buffer_span(&blank));
		rc = framer_next(framer, &value, &err);
		assert_true(framer_memory(framer) < 4096);
	}
	assert_refused(rc, EFBIG, "padding");
	framer_destroy(framer);
}

static void the_grammar_agrees_with_jansson(void **state)
{
	const char sample[] =
		"{\"a\":[0,-1.5,20, 3.25,-0,7,100,0.001,5,6, -70,8.5,9,10,11,12,13,14,15,16,17,18,19,20,2e1,-1E-2],"
		"\"b\":{\"c\":\"é東🦦\\n\\ud83e\\udda6\",\"d\":[true,false,null,{},[]]}}";
	const char alphabet[] = "{}[],:\"\\ \n-+.0019eEud\x80\xc3";
	int valid = 0;

	for (int round = 0; round < 50000; round++) {
		char text[sizeof(sample)];
		json_error_t cause;

		memcpy(text, sample, sizeof(text));
		for (size_t edits = 1 + random_below(2); edits; edits--)
			text[random_below(sizeof(text) - 1)] =
				alphabet[random_below(sizeof(alphabet) - 1)];
		json_t *tree = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, &cause);
		if (!tree && json_error_code(&cause) == json_error_numeric_overflow)
			continue;
		if ((grammar_check(span_of(text), &err) == 0) != (tree != NULL))
			fail_msg("Jansson differs on %s", text);
		valid += tree != NULL;
		json_decref(tree);
	}
	assert_true(valid > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_are_the_same_in_pieces_of_any_size),
		cmocka_unit_test(marks_and_utf16_become_utf8),
		cmocka_unit_test(a_failure_names_the_line_where_its_record_began),
		cmocka_unit_test(bad_bytes_fail_at_once),
		cmocka_unit_test(rubbish_after_the_only_value_withholds_it),
		cmocka_unit_test(more_may_follow_an_end),
		cmocka_unit_test(limits_are_exact),
		cmocka_unit_test(endless_padding_is_refused_and_not_kept),
		cmocka_unit_test(the_grammar_agrees_with_jansson),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
