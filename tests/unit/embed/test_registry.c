/* The `embedders=` file. Nothing here is loaded or contacted. */
#include "index/embed/config.h"
#include "index/embed/embed.h"
#include "tests/unit/testing.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *__real_malloc(size_t size);
void *__wrap_malloc(size_t size);

static long countdown; /* the call that brings it to 0 fails */

void *__wrap_malloc(size_t size)
{
	if (--countdown != 0)
		return __real_malloc(size);
	errno = ENOMEM;
	return NULL;
}

/* Single quotes stand for double ones. */
static int create(const char *content, struct embedders **set, struct error *err)
{
	char path[] = "/tmp/vecfs-embedders-XXXXXX";
	FILE *file = fdopen(mkstemp(path), "w");

	assert_non_null(file);
	for (; *content; content++)
		fputc(*content == '\'' ? '"' : *content, file);
	fclose(file);
	int rc = embedders_create(path, set, err);
	unlink(path);
	return rc;
}

static void a_bad_file_is_refused_and_not_quoted(void **state)
{
	static const char *const cases[][2] = {
		{"{'a':\nSECRET}", "bad JSON at line 2"},
		{"[]", "a member for each name"},
		{"{'a':{'path':'x'},'a':{'path':'y'}}", "repeated"},
		{"{'a':'SECRET'}", "embedder \"a\": must be a JSON object"},
		{"{'a':{}}", "either \"path\""},
		{"{'a':{'url':'http://localhost/SECRET'}}", "\"model\""},
		{"{'a':{'path':'x','url':'SECRET'}}", "unknown member \"url\""},
		{"{'a':{'path':''}}", "\"path\" must be a string"},
		{"{'a':{'path':'x','max_tokens':1}}", "from 16 to 8192"},
		{"{'a':{'url':'SECRET','model':'m'}}", "http://"},
		{"{'a':{'url':'http://localhost','model':'m','api_key':'SECRET'}}", "key_env"},
		{"{'a':{'url':'http://localhost','model':'m','key_env':'A','key_file':'b'}}",
		 "both"},
		{"{'a':{'url':'http://localhost','model':'m','batch_size':'SECRET'}}",
		 "batch_size"},
		{"{'a':{'url':'http://localhost','model':'m','timeout_seconds':0}}", "above 0"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct embedders *set = NULL;
		struct error err;

		assert_int_equal(create(cases[i][0], &set, &err), -EINVAL);
		assert_mentions(err.message, cases[i][1]);
		assert_null(strstr(err.message, "SECRET"));
	}
}

static void a_failed_allocation_is_reported(void **state)
{
	int rc = -ENOMEM;

	for (long failing = 1; rc < 0; failing++) {
		struct embedders *set = NULL;
		struct error err;

		countdown = failing;
		rc = create("{'a name that outgrows the buffer of the lexer':{'path':'x'}}", &set,
			    &err);
		bool failed = countdown <= 0;
		countdown = 0;
		embedders_destroy(set);
		assert_int_equal(rc, failed ? -ENOMEM : 0);
		assert_true(failed || failing > 1);
	}
}

static void a_missing_embedder_gives_the_cure(void **state)
{
	static const char *const cases[][2] = {
		{"other", "embedders=FILE"},
		{EMBEDDER_DEFAULT, "vecfs model pull"},
		{"folder", "/tmp/vecfs-absent/model: No such file"},
		{"variable", "\"key_env\""},
		{"file", "\"key_file\": No such file"},
	};
	struct embedders *set = NULL;
	struct embedder *embedder = NULL;
	struct error err;

	setenv("XDG_CACHE_HOME", "/tmp/vecfs-absent", 1);
	assert_int_equal(
		create("{'folder':{'path':'vecfs-absent/model'},"
		       "'variable':{'url':'http://localhost','model':'m','key_env':'SECRET_UNSET'},"
		       "'file':{'url':'http://localhost','model':'m','key_file':'vecfs-absent/SECRET'}}",
		       &set, &err),
		0);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_equal(embedders_find(set, cases[i][0], &embedder, &err), -ENODATA);
		assert_mentions(err.message, cases[i][1]);
		assert_null(strstr(err.message, "SECRET"));
	}
	embedders_destroy(set);
}

static void a_base_address_is_completed(void **state)
{
	static const char *const cases[][2] = {
		{"http://localhost/v1", "http://localhost/v1/embeddings"},
		{"https://localhost/v1/", "https://localhost/v1/embeddings"},
		{"http://localhost/embeddings?version=1", "http://localhost/embeddings?version=1"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		json_auto_t *entry = json_pack("{ssss}", "url", cases[i][0], "model", "m");
		CLEANUP(embedder_config_finish) struct embedder_config config = {0};
		struct error err;

		assert_int_equal(embedder_config_parse(entry, "/", false, &config, &err), 0);
		assert_string_equal(config.url, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_bad_file_is_refused_and_not_quoted),
		cmocka_unit_test(a_failed_allocation_is_reported),
		cmocka_unit_test(a_missing_embedder_gives_the_cure),
		cmocka_unit_test(a_base_address_is_completed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
