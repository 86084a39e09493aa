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
		 "bad 2:2 record 1: *\n{'id':'a','embedding':[0.5,-2]}\n",
		 {0}},
		{"{\"data\":\"x\",\"text\":\"t\"}", "note *'metadata':{'data':'x'}}\n", {0}},
	};

	CHECK_READINGS("a.json", readings);
}

static void vectors_in_strings(void **state)
{
	const struct reading readings[] = {
		{"{\"embedding\":\"[0.5, -2]\"}", "{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{"{\"vector\":\"[0.5\\n -2.]\"}", "{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{"{\"vector\":\"{0.5,-2}\"}", "{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{"{\"vector\":\"AAAAPwAAAMA=\"}", "{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{"{\"text\":\"t\",\"vector\":\"\"}", "{'id':'1','document':'t'}\n", {0}},
		{"{\"vector\":\"[1 ... 2]\"}", "bad 1:1 vector: *abbreviated*", {0}},
		{"{\"text\":\"t\",\"ada\":\"[0.5,-2]\"}",
		 "bad 1:1 *'ada' looks like a vector*",
		 {0}},
		{"{\"ada\":\"[0.5,-2]\"}",
		 "{'id':'1','embedding':[0.5,-2]}\n",
		 {.column = {NULL, NULL, "ada"}}},
	};

	CHECK_READINGS("a.json", readings);
}

static void nested_members(void **state)
{
	const struct reading readings[] = {
		{"{\"text\":\"t\",\"a\":{\"b\":{\"c\":1},\"d\":[{\"e\":2},[\"f\"]]},\"m\":[true,\"x\"]}",
		 "note *'metadata':{'a.b.c':1,'a.d.0.e':2,'a.d.1':['f'],'m.0':true,'m.1':'x'}}\n",
		 {.flatten = true}},
		{"{\"document\":\"t\",\"metadata\":{\"a\":{\"b\":1}}}",
		 "*'metadata':{'a.b':1}}\n",
		 {.flatten = true}},
		{"{\"document\":\"t\",\"metadata\":{\"a\":{\"b\":1}}}", "bad 1:1 *--flatten*", {0}},
		{"{\"document\":\"t\",\"a\":[{}]}", "bad 1:1 *--flatten*", {0}},
		{"{\"text\":\"t\",\"a\":{\"b\":1},\"a.b\":2}",
		 "bad 1:1 *'a.b' is given twice*",
		 {.flatten = true}},
		{"{\"text\":\"t\",\"a\":{\"v\":[1,2]}}",
		 "bad 1:1 *'a.v' looks like a vector*",
		 {.flatten = true}},
		{"{\"text\":\"t\",\"n\":1,\"metadata\":{\"n\":1}}",
		 "note *'metadata':{'n':1}}\n",
		 {0}},
		{"{\"text\":\"t\",\"n\":1,\"metadata\":{\"n\":2,\"m\":3}}",
		 "*'metadata':{'n':2}}\n",
		 {.ignored = (const char *[]){"n", "metadata.m"}, .ignored_count = 2}},
		{"{\"text\":\"t\",\"metadata\":\"{\\\"n\\\":2}\"}",
		 "{'id':'1','document':'t','metadata':{'n':2}}\n",
		 {0}},
		{"{\"id\":1,\"vector\":{\"dense\":[1]}}", "bad 1:1 *--vector-column*.dense*", {0}},
		{"{\"vector\":{\"dense\":[1]},\"p\":{\"t\":\"x\",\"m\":{\"n\":2}}}",
		 "*{'id':'1','document':'x','metadata':{'n':2},'embedding':[1]}\n",
		 {.column = {NULL, "p.t", "vector.dense"}, .metadata_column = "p.m"}},
		{"{\"r\\u00e9sum\\u00e9\":\"t\",\"\\u00e0\":1}",
		 "*'document':'t','metadata':{'à':1}}\n",
		 {.column = {NULL, "résumé"}}},
	};

	CHECK_READINGS("a.json", readings);
}

static void values_that_are_not_finite(void **state)
{
	const struct reading readings[] = {
		{"{\"document\":\"NaN\",\"metadata\":{\"a\":-Infinity,\"b\":[1,NaN],\"c\":1}}\n{\"document\":\"u\",\"metadata\":{\"a\":NaN}}",
		 "note 'metadata.a' *line 1\nnote 'metadata.b' *line 1\n{'id':'1','document':'NaN','metadata':{'c':1}}\n{'id':'2','document':'u'}\n",
		 {0}},
		{"{\"id\":NaN,\"document\":NaN,\"embedding\":[1]}",
		 "note 'id' *\nnote 'document' *\n{'id':'1','embedding':[1]}\n",
		 {0}},
		{"{\"embedding\":[1,NaN]}", "bad 1:1 *item 2 of the vector*", {0}},
		{"{\"a\":NaN,\"b\":NaNa}", "bad 1:14 not valid JSON*", {0}},
		{"{\"ids\":[\"a\"],\"documents\":[\"t\"],\"metadatas\":[{\"n\":NaN}]}",
		 "note *\n{'id':'a','document':'t'}\n",
		 {0}},
	};

	CHECK_READINGS("a.json", readings);
}

static void wrapped_records(void **state)
{
	const struct reading readings[] = {
		{"{\"n\":2,\"r\":{\"points\":[{\"id\":1,\"vector\":[1]}]}}",
		 "bad 1:1 give --records r.points if*",
		 {0}},
		{"{\"vectors\":{\"a\":{\"values\":[1]}}}",
		 "bad 1:1 give --records vectors if*",
		 {0}},
		{"{\"model\":\"m\",\"embeddings\":[[1],[2]]}",
		 "bad 1:1 give --records embeddings if*",
		 {0}},
		{"{\"a\":{\"text\":\"t\"}}", "bad 1:1 give --records . if*", {0}},
		{"{\"a\":[1],\"vector\":[2],\"b\":[3]}", "*bad 1:1 *--records . *", {0}},
		{"{\"fields\":[{\"n\":1}],\"data\":[{\"text\":\"t\"}]}",
		 "bad 1:1 give --records data if*",
		 {0}},
		{"[\"one\",\"two\"]", "bad 1:1 *--records . *", {0}},
		{"{\"id\":{\"0\":\"a\"},\"text\":{\"0\":\"t\"}}",
		 "bad 1:1 *orient='records'\n",
		 {0}},
		{"{\"r\":{\"p\":[[1]]}}\n[{\"x\":[],\"r\":{\"p\":[[2]]}}]\n{\"r\":null}\n{\"r.p\":[\"t\"]}",
		 "{'id':'1','embedding':[1]}\n{'id':'2','embedding':[2]}\nbad 3:1 --records r.p leads to no*\n{'id':'4','document':'t'}\n",
		 {.records = "r.p"}},
		{"{\"a\\/b\":[1],\"c\":\"t\",\"d\":\"[1,2]\",\"e\":{\"id\":\"own\",\"text\":\"t\"},\"f\":{\"key\":1,\"text\":\"t\"},\"g\":3}",
		 "{'id':'a/b','embedding':[1]}\n{'id':'c','document':'t'}\n{'id':'d','embedding':[1,2]}\n{'id':'own','document':'t'}\nnote *\n{'id':'f','document':'t','metadata':{'key':1}}\nbad *",
		 {.records = "."}},
		{"{\"d\":[[1],", "{'id':'1','embedding':[1]}\nstop *cut short*", {.records = "d"}},
		{"{\"ids\":[\"a\"],\"documents\":[\"t\"],\"vectors\":[[1]]}",
		 "note 'vectors' is left out*",
		 {0}},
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
		cmocka_unit_test(layouts),	   cmocka_unit_test(other_shapes),
		cmocka_unit_test(results_of_get),  cmocka_unit_test(vectors_in_strings),
		cmocka_unit_test(nested_members),  cmocka_unit_test(values_that_are_not_finite),
		cmocka_unit_test(wrapped_records), cmocka_unit_test(broken_records),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
