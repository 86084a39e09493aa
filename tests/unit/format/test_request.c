#include "tests/unit/format/support.h"

#include "store/format/json/limits.h"
#include "store/format/request.h"

#include <math.h>

static struct request parse(const char *text)
{
	struct request request = {0};

	assert_ok(request_parse(span_of(text), &request, &err));
	return request;
}

static int try_parse(const char *text)
{
	CLEANUP(request_finish) struct request request = {0};

	return request_parse(span_of(text), &request, &err);
}

static void a_vector_has_many_spellings(void **state)
{
	const char *const spellings[] = {"[1,-2]",
					 "[[1,-2]]",
					 "1 -2",
					 "+1.,\t-.2e1,",
					 "{\"embedding\":[1,-2]}",
					 "{\"embedding\":\"AACAPwAAAMA=\"}",
					 "{\"query_embeddings\":[1,-2],\"query_texts\":null}",
					 "{\"query_embeddings\":[[1,-2]],\"k\":null,\"where\":{}}",
					 "{\"query_embeddings\":[\"AACAPwAAAMA=\"]}"};

	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		CLEANUP(request_finish) struct request request = parse(spellings[i]);
		assert_true(request.subject == SUBJECT_VECTOR && request.count == 1 &&
			    request.dimension == 2);
		assert_true(request.vectors[0] == 1 && request.vectors[1] == -2);
		assert_true(request.k == 10 && !request.ef && !request.exact && !request.filter);
		assert_true(isinf(request.max_distance) && request.format == FORMAT_JSONL);
		assert_int_equal(request.include, PART_DOCUMENT | PART_METADATA);
	}
}

static void any_other_line_is_words(void **state)
{
	const char *const lines[] = {"cats", "2024 budget", "1 2x",  "2024-01-02", "1.2.3",
				     "nan",  "-",	    "\"a\"", "1,,2",	   "0x10"};

	for (size_t i = 0; i < COUNT_OF(lines); i++) {
		CLEANUP(request_finish) struct request request = parse(lines[i]);
		assert_true(request.subject == SUBJECT_TEXT && request.count == 1 &&
			    !request.vectors);
		assert_string_equal(request.texts[0].data, lines[i]);
	}
}

static void every_member_is_read(void **state)
{
	CLEANUP(request_finish)
	struct request like = parse(
		"{\"like\":7,\"k\":1e99,\"ef\":40,\"exact\":true,\"max_distance\":0.020000005,"
		"\"include\":[\"uris\",\"embedding\",\"distances\"],\"format\":\"tsv\",\"where\":{\"a\":1}}");
	CLEANUP(request_finish)
	struct request texts =
		parse("{\"query_texts\":[\"a\",\"b\\n\"],\"n_results\":3,\"include\":[]}");
	CLEANUP(request_finish) struct request listing = parse("{\"offset\":5,\"format\":\"ids\"}");

	assert_true(like.subject == SUBJECT_LIKE && like.k == INT32_MAX && like.ef == 40 &&
		    like.exact);
	assert_string_equal(like.texts[0].data, "7");
	assert_true(like.max_distance == 0.020000005F && like.format == FORMAT_TSV && like.filter);
	assert_int_equal(like.include, PART_URI | PART_VECTORS);
	assert_true(texts.subject == SUBJECT_TEXT && texts.count == 2 && texts.k == 3 &&
		    !texts.include);
	assert_string_equal(texts.texts[1].data, "b\n");
	assert_true(listing.subject == SUBJECT_NONE && listing.count == 1 && listing.k == SIZE_MAX);
	assert_true(listing.offset == 5 && listing.format == FORMAT_IDS);
}

static void a_bad_request_names_its_member(void **state)
{
	const struct refusal refusals[] = {
		{"{\"top_k\":1}", "\"top_k\""},
		{"{\"embedding\":null}", "embedding: is null"},
		{"{\"text\":null}", "text: is null"},
		{"{\"like\":null}", "like: is null"},
		{"{\"query_texts\":null}", "is null"},
		{"{\"query_texts\":[]}", "empty"},
		{"{\"text\":\"\"}", "empty"},
		{"{\"text\":\"secret\",\"embedding\":[1]}", "one of"},
		{"{\"query_embeddings\":[[1],[1,2]]}", "one dimension"},
		{"{\"query_texts\":[\"a\",\"b\"],\"format\":\"ids\"}", "batch"},
		{"{\"k\":-1}", "k: "},
		{"{\"k\":1.5}", "k: "},
		{"{\"k\":1,\"n_results\":1}", "keep one"},
		{"{\"ef\":0}", "ef: "},
		{"{\"exact\":1}", "exact: "},
		{"{\"like\":\"a\",\"max_distance\":\"1\"}", "max_distance: "},
		{"{\"max_distance\":1}", "max_distance"},
		{"{\"like\":\"a\",\"order_by\":\"n\"}", "order_by"},
		{"{\"include\":[\"data\"]}", "include: unknown name \"data\""},
		{"{\"format\":\"csv\"}", "jsonl, tsv, ids"},
		{"{\"where\":{\"a\":{\"$like\":\"secret\"}}}", "$like"},
		{"1 1e39", "number 2"},
		{"secret \xff", "UTF-8"},
	};
	CLEANUP(buffer_finish) struct buffer many = sandwich("[", "[1],", LIMIT_SUBJECTS, "[1]]");
	CLEANUP(buffer_finish) struct buffer wide = sandwich("", "1 ", LIMIT_DIMENSION, "1");

	for (size_t i = 0; i < COUNT_OF(refusals); i++)
		assert_refused(try_parse(refusals[i].input), EINVAL, refusals[i].message);
	assert_refused(try_parse(many.data), EFBIG, "split");
	assert_refused(try_parse(wide.data), EFBIG, "65536");
}

static void commands_are_parsed(void **state)
{
	const char *const commands[] = {"sync\n",
					" purge",
					"\xef\xbb\xbfvacuum\r\n",
					"reindex",
					"delete {\"where\":{\"a\":1}}\n",
					"update{\"where\":{\"a\":1},\"metadata\":{\"a\":null}}",
					"reembed other\r\n"};

	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		CLEANUP(parsed_command_finish) struct parsed_command command = {0};

		assert_ok(command_parse(span_of(commands[i]), &command, &err));
		assert_int_equal(command.verb, i);
		assert_int_equal(command.filter != NULL,
				 i == COMMAND_DELETE || i == COMMAND_UPDATE);
		if (i == COMMAND_REEMBED)
			assert_string_equal(command.embedder.data, "other");
	}
}

static void a_doubtful_command_is_refused(void **state)
{
	const struct refusal refusals[] = {
		{"secret", "unknown command"},
		{"", "unknown command"},
		{"sync\npurge\n", "one command"},
		{"delete\n", "missing"},
		{"delete {}", "missing"},
		{"delete {\"where\":null}", "missing"},
		{"delete {\"where\":{}}", "{}"},
		{"delete {\"where\":{\"a\":1},\"where_document\":{}}", "{}"},
		{"delete {\"where\":{\"$or\":[{\"a\":1},{}]}}", "{}"},
		{"delete {\"where\":{\"a\":{\"$nin\":[]}}}", "[]"},
		{"delete {\"where\":{\"a\":1},\"k\":1}", "\"k\""},
		{"delete {\"where\":{\"a\":1}", "stops early"},
		{"delete {\"where\":{\"a\":1}} x", "nothing after"},
	};

	for (size_t i = 0; i < COUNT_OF(refusals); i++) {
		CLEANUP(parsed_command_finish) struct parsed_command command = {0};

		assert_refused(command_parse(span_of(refusals[i].input), &command, &err), EINVAL,
			       refusals[i].message);
		assert_null(command.filter);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_vector_has_many_spellings),
		cmocka_unit_test(any_other_line_is_words),
		cmocka_unit_test(every_member_is_read),
		cmocka_unit_test(a_bad_request_names_its_member),
		cmocka_unit_test(commands_are_parsed),
		cmocka_unit_test(a_doubtful_command_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
