/* JSON: its layouts, the shapes of other tools, and going on after a broken record. */
#include "tests/unit/import/cases.h"

static void layouts(void **state)
{
	const struct reading readings[] = {
		{"{\"id\":\"a\",\"embedding\":[0.5,-2]}\n",
		 "{'id':'a','embedding':[0.5,-2]}\n",
		 {0}},
		{"[\n {\"id\": \"a\",\n  \"embedding\": [0.5, -2]}\n]",
		 "{'id':'a','embedding':[0.5,-2]}\n",
		 {0}},
		{"[0.5,-2]\n[0.5,-2]",
		 "{'id':'1','embedding':[0.5,-2]}\n{'id':'2','embedding':[0.5,-2]}\n",
		 {0}},
		{"[[0.5,-2]]", "{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{"{\"id\":7,\"document\":\"} \\\" {\"}", "{'id':'7','document':'} \\' {'}\n", {0}},
	};

	CHECK_READINGS("a.json", readings);
}

static void other_shapes(void **state)
{
	const struct reading readings[] = {
		{"{\"ID\":\"a\",\"vector\":[0.5,-2]}", "{'id':'a','embedding':[0.5,-2]}\n", {0}},
		{"{\"text\":\"t\",\"n\":1,\"gone\":null,\"metadata\":{\"m\":2.0}}",
		 "note *\n{'id':'1','document':'t','metadata':{'m':2.0,'n':1}}\n",
		 {0}},
		{"{\"k\":\"a\",\"v\":[0.5,-2]}",
		 "{'id':'a','embedding':[0.5,-2]}\n",
		 {.column = {"k", NULL, "v"}}},
		{"{\"key\":\"t\"}", "{'id':'1','document':'t'}\n", {.column = {NULL, "key"}}},
		{"{\"body\":[0.5,-2]}",
		 "{'id':'1','embedding':[0.5,-2]}\n",
		 {.column = {NULL, NULL, "body"}}},
		{"{\"word\":\"t\"}", "{'id':'t','document':'t'}\n", {.column = {"word", "word"}}},
		{"{\"document\":\"t\",\"embeding\":[1,2]}",
		 "bad 1:1 *'embeding' looks like a vector*",
		 {0}},
		{"{\"id\":{\"a\":1},\"document\":\"t\"}", "bad 1:1 the id must*", {0}},
		{"{\"text\":\"t\",\"document\":\"u\"}", "bad 1:1 *--text-column*", {0}},
	};

	CHECK_READINGS("a.json", readings);
}

static void results_of_get(void **state)
{
	const struct reading readings[] = {
		{"{\"data\":null,\"embeddings\":[[0.5,-2]],\"documents\":null,\"ids\":[\"a\"]}",
		 "{'id':'a','embedding':[0.5,-2]}\n",
		 {0}},
		{"{\"ids\":[]}\n{\"ids\":[\"a\"],\"embeddings\":[[0.5,-2]]}",
		 "{'id':'a','embedding':[0.5,-2]}\n",
		 {0}},
		{"{\"ids\":[\"a\",\"b\"],\"embeddings\":[[1]]}",
		 "stop *has 2 entries*has 1\n",
		 {0}},
		{"{\"ids\":[[\"a\"]]}", "stop *query()*", {0}},
		{"{\"ids\":[\"b\",\"a\"],\"embeddings\":\n[[NaN],[0.5,-2]]}",
		 "bad 2:3 record 1: *\n{'id':'a','embedding':[0.5,-2]}\n",
		 {0}},
		{"{\"data\":\"x\",\"text\":\"t\"}", "note *'metadata':{'data':'x'}}\n", {0}},
	};

	CHECK_READINGS("a.json", readings);
}

static void broken_records(void **state)
{
	const struct reading readings[] = {
		{"{\"id\":\"b\",\"embedding\":[1,\n{\"id\":\"a\",\"embedding\":[0.5,-2]}\n",
		 "bad 1:1 *cut short*\n{'id':'a','embedding':[0.5,-2]}\n",
		 {0}},
		{"{\"id\":\"b\n{\"id\":\"a\",\"embedding\":[0.5,-2]}\n",
		 "bad 1:1 *inside a string\n{'id':'a','embedding':[0.5,-2]}\n",
		 {0}},
		{"{\n \"id\":\"b\" \"x\":[\n  [1]]\n}\n{\"id\":\"a\",\"embedding\":[0.5,-2]}\n",
		 "bad 2:11 *\n{'id':'a','embedding':[0.5,-2]}\n",
		 {0}},
		{"// one\n// two\n{\"id\":\"a\",\"embedding\":[0.5,-2]}\n",
		 "bad 1:1 *\nbad 2:1 *\n{'id':'a','embedding':[0.5,-2]}\n",
		 {0}},
		{"[3,\n{\"id\":\"1\",\"embedding\":[0.5,-2]}\n", "bad 1:1 *cut short*", {0}},
		{"[{\"id\":\"a\",\"embedding\":[0.5,-2]}\n,{\"id\"",
		 "{'id':'a','embedding':[0.5,-2]}\nstop 2:2 *cut short*",
		 {0}},
		{"{'id': 'a'}", "bad 1:2 not valid JSON*", {0}},
	};

	CHECK_READINGS("a.json", readings);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(layouts),
		cmocka_unit_test(other_shapes),
		cmocka_unit_test(results_of_get),
		cmocka_unit_test(broken_records),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
