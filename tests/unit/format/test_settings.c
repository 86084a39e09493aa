#include "tests/unit/format/support.h"

#include "store/format/settings.h"

static void assert_gives(struct settings *settings, const char *json, const char *wanted)
{
	CLEANUP(buffer_finish) struct buffer out = {0};

	assert_ok(settings_apply(settings, span_of(json), &err));
	settings_render(settings, &out);
	assert_string_equal(out.data, wanted);
}

static int try_apply(const char *json)
{
	CLEANUP(settings_finish) struct settings settings;

	settings_init(&settings);
	return settings_apply(&settings, span_of(json), &err);
}

static void a_subset_leaves_the_rest(void **state)
{
	const char defaults[] =
		"{\"space\":\"l2\",\"dimension\":null,\"embedder\":null,\"metadata\":{},"
		"\"hnsw\":{\"max_neighbors\":16,\"ef_construction\":100,\"ef_search\":100},"
		"\"wal\":{\"keep_entries\":1000,\"keep_seconds\":86400}}"
		"\n";
	CLEANUP(settings_finish) struct settings settings;

	settings_init(&settings);
	assert_gives(&settings, "{}", defaults);
	assert_ok(settings_apply(
		&settings,
		span_of("{\"space\":\"cosine\",\"dimension\":3,\"embedder\":\"a/b\",\"metadata\":{\"old\":1}}"),
		&err));
	assert_gives(
		&settings,
		"{\"metadata\":{\"new\":2},\"hnsw\":{\"ef_search\":7},\"wal\":{\"keep_entries\":0}}",
		"{\"space\":\"cosine\",\"dimension\":3,\"embedder\":\"a/b\",\"metadata\":{\"new\":2},"
		"\"hnsw\":{\"max_neighbors\":16,\"ef_construction\":100,\"ef_search\":7},"
		"\"wal\":{\"keep_entries\":0,\"keep_seconds\":86400}}"
		"\n");
	assert_gives(&settings, defaults, defaults);
}

static void a_bad_setting_is_named(void **state)
{
	const struct refusal refusals[] = {
		{"[]", "object"},
		{"{\"spaces\":\"l2\"}", "\"spaces\""},
		{"{\"space\":\"dot\"}", "l2, ip, cosine"},
		{"{\"dimension\":0}", "dimension"},
		{"{\"dimension\":2.5}", "dimension"},
		{"{\"embedder\":\"\"}", "embedder"},
		{"{\"embedder\":\"a\\u0000b\"}", "embedder"},
		{"{\"embedder\":{\"url\":\"secret\"}}", "embedder"},
		{"{\"hnsw\":{\"M\":8}}", "hnsw: unknown member \"M\""},
		{"{\"hnsw\":{\"max_neighbors\":1}}", "2 to 256"},
		{"{\"hnsw\":{\"max_neighbors\":257}}", "2 to 256"},
		{"{\"hnsw\":{\"ef_construction\":4097}}", "1 to 4096"},
		{"{\"hnsw\":{\"ef_search\":0}}", "ef_search"},
		{"{\"wal\":{\"keep_seconds\":-1}}", "wal: keep_seconds"},
		{"{\"wal\":{\"keep_entries\":\"9\"}}", "wal: keep_entries"},
	};

	for (size_t i = 0; i < COUNT_OF(refusals); i++)
		assert_refused(try_apply(refusals[i].input), EINVAL, refusals[i].message);
	assert_ok(try_apply("{\"dimension\":65536}"));
	assert_refused(try_apply("{\"dimension\":65537}"), EFBIG, "65536");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_subset_leaves_the_rest),
		cmocka_unit_test(a_bad_setting_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
