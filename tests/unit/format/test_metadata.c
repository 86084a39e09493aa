#include "tests/unit/format/support.h"

#include "store/format/json/limits.h"
#include "store/format/metadata.h"

static int try_parse(struct buffer json)
{
	CLEANUP(buffer_finish) struct buffer out = {0};
	int rc = metadata_parse(buffer_span(&json), &out, &err);

	buffer_finish(&json);
	return rc;
}

static void values_keep_their_types_and_keys_are_sorted(void **state)
{
	CLEANUP(buffer_finish) struct buffer out = {0};

	assert_ok(metadata_parse(
		span_of("{\"é\":[],\"b\":[true,false],\"a\":9007199254740993,\"ab\":0.30000000000000004,\"B\":2e0,\"\":-9223372036854775808,\"c\":null}"),
		&out, &err));
	assert_string_equal(
		out.data,
		"{\"\":-9223372036854775808,\"B\":2.0,\"a\":9007199254740993,\"ab\":0.30000000000000004,\"b\":[true,false],\"é\":[]}");
	assert_ok(metadata_parse(span_of("{\"a\":[4,4.5,-1],\"b\":[4,5]}"), &out, &err));
	assert_string_equal(out.data, "{\"a\":[4.0,4.5,-1.0],\"b\":[4,5]}");
	assert_ok(metadata_parse(span_of("{\"a\":null}"), &out, &err));
	assert_null(out.data);
}

static void bad_metadata_names_the_key_and_no_value(void **state)
{
	const struct refusal refusals[] = {
		{"[\"secret\"]", "expected an object"},
		{"{\"k\":{\"a\":\"secret\"}}", "\"k\" is an object"},
		{"{\"k\":[\"secret\",1]}", "\"k\" mixes"},
		{"{\"k\":[9007199254740993,2.5]}", "no double holds"},
		{"{\"k\":[0.5,9223372036854775807]}", "no double holds"},
		{"{\"k\":[[\"secret\"]]}", "flat"},
		{"{\"k\":[null]}", "flat"},
		{"{\"a\":\"secret\",\"k\":9223372036854775808}", "\"k\" is out of range"},
		{"{\"k\":[\"secret\",-1e999]}", "\"k\" is out of range"},
		{"{\"k\":\"secret\",\"\\u006b\":2}", "twice"},
		{"{\"k\\u0000\":1}", "NUL"},
		{"{\"k\":secret}", "column 6"},
	};
	struct buffer out = {0};

	for (size_t i = 0; i < COUNT_OF(refusals); i++)
		assert_refused(metadata_parse(span_of(refusals[i].input), &out, &err), EINVAL,
			       refusals[i].message);
}

static void the_limit_is_on_the_canonical_form(void **state)
{
	assert_ok(try_parse(sandwich("{\"k\":\"", "\\u0061", LIMIT_METADATA - 8, "\"}")));
	assert_refused(try_parse(sandwich("{\"k\":\"", "a", LIMIT_METADATA - 7, "\"}")), EFBIG,
		       "1 MiB");
	assert_ok(try_parse(sandwich("{\"k\":[", "1,", LIMIT_METADATA / 2 - 5, "1]}")));
	assert_ok(try_parse(sandwich("{\"k\":[", "\"\",", LIMIT_METADATA / 3 - 4, "\"\"]}")));
	assert_refused(try_parse(sandwich("{\"k\":[", "{},", LIMIT_METADATA, "1]}")), EFBIG,
		       "too many values");
}

static void attributes_read_back_as_they_were_set(void **state)
{
	const char *const cases[][2] = {
		{"cats", "{\"k\":\"cats\"}"},	  {"2", "{\"k\":2}"},
		{"\"2\"", "{\"k\":\"2\"}"},	  {"", "{\"k\":\"\"}"},
		{"[\"a\"]", "{\"k\":[\"a\"]}"},	  {"{bad", "{\"k\":\"{bad\"}"},
		{"\"null\"", "{\"k\":\"null\"}"}, {"007", "{\"k\":\"007\"}"},
	};
	CLEANUP(buffer_finish) struct buffer metadata = {0};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		CLEANUP(buffer_finish) struct buffer value = {0};
		assert_ok(metadata_set(&metadata, "k", span_of(cases[i][0]), &err));
		assert_string_equal(metadata.data, cases[i][1]);
		assert_ok(metadata_get(buffer_span(&metadata), "k", &value, &err));
		assert_string_equal(value.data, cases[i][0]);
	}
}

static void attributes_are_listed_removed_and_refused(void **state)
{
	CLEANUP(buffer_finish) struct buffer metadata = {0};
	CLEANUP(buffer_finish) struct buffer keys = {0};

	assert_refused(metadata_get(ABSENT, "a", &keys, &err), ENODATA, "\"a\"");
	assert_ok(metadata_set(&metadata, "b", span_of("1"), &err));
	assert_ok(metadata_set(&metadata, "a", span_of("true"), &err));
	assert_refused(metadata_set(&metadata, "a", span_of("{}"), &err), EINVAL, "object");
	assert_refused(metadata_set(&metadata, "a", span_of("\xff"), &err), EILSEQ, "UTF-8");
	assert_refused(metadata_set(&metadata, "\xff", span_of("1"), &err), EILSEQ, "UTF-8");
	assert_ok(metadata_keys(buffer_span(&metadata), &keys, &err));
	assert_true(span_equal(buffer_span(&keys), LITERAL("a\0b\0")));
	assert_ok(metadata_set(&metadata, "a", ABSENT, &err));
	assert_string_equal(metadata.data, "{\"b\":1}");
	assert_ok(metadata_set(&metadata, "b", span_of("null"), &err));
	assert_null(metadata.data);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_keep_their_types_and_keys_are_sorted),
		cmocka_unit_test(bad_metadata_names_the_key_and_no_value),
		cmocka_unit_test(the_limit_is_on_the_canonical_form),
		cmocka_unit_test(attributes_read_back_as_they_were_set),
		cmocka_unit_test(attributes_are_listed_removed_and_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
