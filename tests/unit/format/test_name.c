#include "tests/unit/format/support.h"

#include "store/format/json/text.h"
#include "store/format/name.h"

#define HEX "0123456789abcdef0123456789abcdef"

static void ids_have_the_names_of_the_manual(void **state)
{
	const char *const pairs[][2] = {
		{"100%.txt", "100%.txt"}, {"a%20b", "a%20b"},	    {"a/b", "a%2Fb"},
		{"..", "%2E."},		  {"a\n\x7f", "a%0A%7F"},   {"a%2Fb", "a%252Fb"},
		{"a%252Fb", "a%25252Fb"}, {"a%2fb", "a%2fb"},	    {"%2E", "%252E"},
		{"a%2E", "a%2E"},	  {"100%25", "100%25"},	    {"%/", "%%2F"},
		{"a%~b", "a%~b"},	  {"a%~" HEX, "a%25~" HEX},
	};
	CLEANUP(buffer_finish) struct buffer id = {0};
	char name[NAME_SIZE];

	for (size_t i = 0; i < COUNT_OF(pairs); i++) {
		assert_false(name_from_id(span_of(pairs[i][0]), name));
		assert_string_equal(name, pairs[i][1]);
		assert_ok(name_to_id(name, &id, &err));
		assert_string_equal(id.data, pairs[i][0]);
	}
}

static void a_long_id_is_cut_between_characters(void **state)
{
	CLEANUP(buffer_finish) struct buffer plain = sandwich("", "a", 256, "");
	CLEANUP(buffer_finish) struct buffer wide = sandwich("", "東", 100, "");
	CLEANUP(buffer_finish) struct buffer escaped = sandwich("", "/", 100, "");
	char name[NAME_SIZE];

	assert_false(name_from_id((struct span){plain.data, 255}, name));
	assert_true(name_from_id(buffer_span(&plain), name));
	assert_string_equal(name + 199, "a%~02d7160d77e18c6447be80c2e355c7ed");
	assert_true(name_is_shortened(name));
	assert_true(name_from_id(buffer_span(&wide), name));
	assert_ptr_equal(strstr(name, "%~"), name + 198);
	assert_true(name_from_id(buffer_span(&escaped), name));
	assert_ptr_equal(strstr(name, "%~"), name + 198);
}

static void bad_names_are_refused(void **state)
{
	const struct refusal refusals[] = {{".a", "%2E"},
					   {"a\tb", "%09"},
					   {"a\xc3", "UTF-8"},
					   {"\xed\xa0\x80", "UTF-8"},
					   {"a%~" HEX, "%25"}};
	CLEANUP(buffer_finish) struct buffer text = sandwich("", "a", 256, "");

	assert_refused(name_check(buffer_span(&text), &err), ENAMETOOLONG, "255");
	for (size_t i = 0; i < COUNT_OF(refusals); i++)
		assert_refused(name_to_id(refusals[i].input, &text, &err), EINVAL,
			       refusals[i].message);
}

static void the_mapping_is_one_to_one_both_ways(void **state)
{
	const char *const pieces[] = {
		"%", "%", "25", "2F", "2E", "0A", "7F", "00",
		"2", "F", ".",	"/",  "\n", "é",  "~",	"~0123456789abcdef0123456789abcdef"};
	CLEANUP(buffer_finish) struct buffer text = {0};
	CLEANUP(buffer_finish) struct buffer id = {0};
	char name[NAME_SIZE];

	for (int round = 0; round < 100000; round++) {
		buffer_truncate(&text, 0);
		for (size_t count = 1 + random_below(7); count; count--)
			buffer_add_text(&text, PICK(pieces));

		assert_false(name_from_id(buffer_span(&text), name));
		assert_ok(name_to_id(name, &id, &err));
		assert_true(span_equal(buffer_span(&id), buffer_span(&text)));

		if (text.data[0] == '.' || strpbrk(text.data, "/\n") ||
		    name_is_shortened(text.data))
			continue;
		assert_ok(name_to_id(text.data, &id, &err));
		assert_false(name_from_id(buffer_span(&id), name));
		assert_string_equal(name, text.data);
	}
}

static void escaped_text_is_inert(void **state)
{
	CLEANUP(buffer_finish) struct buffer out = {0};
	CLEANUP(buffer_finish) struct buffer wide = sandwich("", "東", 100, "");

	text_escape(&out, LITERAL("é\t\n\r\\\0\x1b[0m\x7f\xc2\x9b\xe2\x80\xa8\xff\""));
	assert_string_equal(out.data, "é\\t\\n\\r\\\\\\x00\\x1b[0m\\x7f\\u009b\\u2028\\xff\"");

	struct label label = label_of(buffer_span(&wide));
	assert_non_null(strstr(label.text, "東..."));
	assert_int_equal(utf8_valid_prefix(LITERAL("plain text\0é\xe6\x9d")), 13);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ids_have_the_names_of_the_manual),
		cmocka_unit_test(a_long_id_is_cut_between_characters),
		cmocka_unit_test(bad_names_are_refused),
		cmocka_unit_test(the_mapping_is_one_to_one_both_ways),
		cmocka_unit_test(escaped_text_is_inert),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
