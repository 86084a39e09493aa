#include "tests/unit/format/support.h"

#include "store/format/base64_run.h"
#include "store/format/json/json.h"
#include "store/format/json/limits.h"
#include "store/format/record.h"

#include <ctype.h>
#include <jansson.h>
#include <nettle/base64.h>

static int try_parse(struct span json)
{
	CLEANUP(record_finish) struct record record = {0};
	int rc = record_parse(json, &record, &err);

	return rc < 0 ? rc : record_check_passages(&record, &err);
}

static void assert_renders_as(const char *json, const char *wanted)
{
	CLEANUP(record_finish) struct record record = {0};
	CLEANUP(buffer_finish) struct buffer out = {0};

	assert_ok(record_parse(span_of(json), &record, &err));
	assert_ok(record_check_passages(&record, &err));
	record_render(&record, &out);
	assert_string_equal(out.data, wanted);
	assert_int_equal(record_rendered_size(&record), out.size);
}

static void any_layout_gives_the_canonical_form(void **state)
{
	const char *const pairs[][2] = {
		{"[ 1.0 , 0e0,-0 ]", "{\"embedding\":[1,0,-0.0]}"},
		{"{\"embedding\":[1], \"uri\":\"file:\\/\\/a\", \"metadata\":{\"b\":2.0,\"a\":2,\"c\":null}, \"document\":\"\\u00e9\", \"id\":\"a\"}",
		 "{\"id\":\"a\",\"document\":\"é\",\"metadata\":{\"a\":2,\"b\":2.0},\"uri\":\"file://a\",\"embedding\":[1]}"},
		{"{\"id\":12.50,\"document\":\"\",\"metadata\":{},\"uri\":null,\"embedding\":null}",
		 "{\"id\":\"12.50\",\"document\":\"\"}"},
		{"{\"id\":[{\"a\":\"]\"}],\"\\u0065mbedding\":\"AACAPwAAAMA=\"}",
		 "{\"embedding\":[1,-2]}"},
		{"{\"document\":\"a\\u0000\\u001f\\n\\\"\\\\b\",\"passages\":[]}",
		 "{\"document\":\"a\\u0000\\u001f\\n\\\"\\\\b\",\"passages\":[]}"},
		{"{\"passages\":[{\"embedding\":[1,2],\"end\":2,\"start\":0},{\"start\":2,\"end\":3,\"embedding\":[3,4]}],\"document\":\"éa\"}",
		 "{\"document\":\"éa\",\"passages\":[{\"start\":0,\"end\":2,\"embedding\":[1,2]},{\"start\":2,\"end\":3,\"embedding\":[3,4]}]}"},
	};

	for (size_t i = 0; i < COUNT_OF(pairs); i++) {
		assert_renders_as(pairs[i][0], pairs[i][1]);
		assert_renders_as(pairs[i][1], pairs[i][1]);
	}
}

static void a_bad_record_names_its_cause(void **state)
{
	const struct refusal refusals[] = {
		{"{}", "embedding or a document"},
		{"{\"metadata\":{\"a\":\"secret\"}}", "embedding or a document"},
		{"{\"vector\":[1]}", "unknown member \"vector\""},
		{"{\"a\\u001b[2J\":1}", "\"a\\x1b[2J\""},
		{"{\"document\":null,\"document\":\"secret\"}", "\"document\" is given twice"},
		{"{\"document\":[\"secret\"]}", "document: expected a string"},
		{"{\"document\":\"secret\\ud800\"}", "surrogate"},
		{"{\"document\":\"secret\xff\"}", "UTF-8"},
		{"{\"id\":1\xff,\"document\":\"\"}", "id: bad JSON"},
		{"[]", "empty"},
		{"[1,1e39]", "number 2"},
		{"[1,null]", "item 2"},
		{"[[1]]", "item 1"},
		{"{\"embedding\":1}", "embedding: expected"},
		{"{\"embedding\":\"secret words\"}", "base64"},
		{"{\"embedding\":\"AACA\"}", "base64"},
		{"{\"embedding\":\"AACAPwAAwH8=\"}", "number 2"},
		{"{\"embedding\":[1],\"metadata\":{\"k\":1e999}}", "\"k\""},
		{"{\"embedding\":[1],\"document\":\"a\",\"passages\":[]}", "both"},
		{"{\"passages\":[]}", "no document"},
		{"{\"document\":\"a\",\"passages\":[{\"start\":0,\"end\":1}]}",
		 "passage 1: a member is missing"},
		{"{\"document\":\"a\",\"passages\":[{\"start\":-1}]}", "start: expected"},
		{"{\"document\":\"a\",\"passages\":[{\"start\":0,\"end\":1,\"embedding\":[1]},{\"embedding\":[1,2]}]}",
		 "one dimension"},
		{"{\"document\":\"a\",\"passages\":[{\"start\":0,\"end\":2,\"embedding\":[1]}]}",
		 "passage 1"},
		{"{\"document\":\"é\",\"passages\":[{\"start\":1,\"end\":2,\"embedding\":[1]}]}",
		 "passage 1"},
		{"{\"document\":\"a\",\"passages\":[{\"start\":1,\"end\":0,\"embedding\":[1]}]}",
		 "passage 1"},
	};

	for (size_t i = 0; i < COUNT_OF(refusals); i++)
		assert_refused(try_parse(span_of(refusals[i].input)), EINVAL, refusals[i].message);
}

static void the_dimension_has_a_limit(void **state)
{
	CLEANUP(buffer_finish) struct buffer most = sandwich("[", "1,", LIMIT_DIMENSION - 1, "1]");
	CLEANUP(buffer_finish) struct buffer more = sandwich("[", "1,", LIMIT_DIMENSION, "1]");
	CLEANUP(buffer_finish) struct buffer far = sandwich("[", "1,", 10 * LIMIT_DIMENSION, "1]");
	CLEANUP(buffer_finish)
	struct buffer encoded = sandwich("{\"embedding\":\"", "A", 16 * 21846, "\"}");

	assert_ok(try_parse(buffer_span(&most)));
	assert_refused(try_parse(buffer_span(&more)), EFBIG, "65536");
	assert_refused(try_parse(buffer_span(&far)), EFBIG, "65536");
	assert_refused(try_parse(buffer_span(&encoded)), EFBIG, "65536");
}

static void base64_agrees_with_nettle(void **state)
{
	for (size_t count = 1; count <= 200; count++) {
		CLEANUP(record_finish) struct record record = {0};
		CLEANUP(buffer_finish) struct buffer json = {0};
		uint32_t words[200];
		char text[BASE64_ENCODE_RAW_LENGTH(sizeof(words)) + 1] = "";

		for (size_t i = 0; i < count; i++)
			words[i] = htole32((uint32_t)random_bits() & ~(1U << (23 + i % 8)));
		base64_encode_raw(text, count * 4, (const uint8_t *)words);
		buffer_printf(&json, "{\"embedding\":\"%.6s%s%s\"}", text, count % 4 ? "" : "\\n",
			      text + 6);
		assert_ok(record_parse(buffer_span(&json), &record, &err));
		assert_int_equal(record.dimension, count);
		for (size_t i = 0; i < count; i++)
			words[i] = le32toh(words[i]);
		assert_memory_equal(record.vectors, words, count * 4);
	}
}

static void the_base64_fast_path_stops_at_any_byte_that_is_no_digit(void **state)
{
	char text[160];
	uint8_t out[sizeof(text) / 4 * 3 + 1];

	for (int byte = 0; byte < 256; byte++) {
		bool is_digit = byte < 128 && (isalnum(byte) || byte == '+' || byte == '/');

		for (size_t at = 0; at < sizeof(text); at++) {
			memset(text, 'A', sizeof(text));
			text[at] = (char)byte;
			assert_int_equal(
				base64_decode_groups((struct span){text, sizeof(text)}, out),
				(is_digit ? sizeof(text) : at) / 4);
		}
	}
}

static void strings_agree_with_jansson(void **state)
{
	const struct span pieces[] = {LITERAL("\0"),	    LITERAL("\""),   LITERAL("\\"),
				      LITERAL("\n"),	    LITERAL("\x1f"), LITERAL("\x7f"),
				      LITERAL("é"),	    LITERAL("🦦"), LITERAL(" !#/[]"),
				      LITERAL("plain text")};

	for (int round = 0; round < 3000; round++) {
		CLEANUP(buffer_finish) struct buffer text = {0};
		CLEANUP(buffer_finish) struct buffer json = {0};

		buffer_add_text(&text, "");
		for (size_t count = random_below(12); count; count--)
			buffer_add_span(&text, PICK(pieces));
		json_add_string(&json, buffer_span(&text));
		assert_int_equal(json_string_size(buffer_span(&text)), json.size);

		json_t *string = json_loads(json.data, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
		assert_true(
			span_equal(buffer_span(&text), (struct span){json_string_value(string),
								     json_string_length(string)}));
		json_decref(string);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_layout_gives_the_canonical_form),
		cmocka_unit_test(a_bad_record_names_its_cause),
		cmocka_unit_test(the_dimension_has_a_limit),
		cmocka_unit_test(base64_agrees_with_nettle),
		cmocka_unit_test(the_base64_fast_path_stops_at_any_byte_that_is_no_digit),
		cmocka_unit_test(strings_agree_with_jansson),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
