/* json_tree_parse and json_tree_print with each allocation failing, against Jansson with none. */
#include "index/base/json_tree.h"
#include "tests/unit/index/fixture.h"

#include <stdlib.h>

#define FLAGS (JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES)

static long countdown;	 /* to the allocation that fails */
static bool stays_short; /* whether all the later ones fail too */
static bool failed;
static long live_blocks;

void *__real_malloc(size_t size);
void *__real_realloc(void *block, size_t size);
void __real_free(void *block);
void *__wrap_malloc(size_t size);
void *__wrap_realloc(void *block, size_t size);
void __wrap_free(void *block);

static bool fails_now(void)
{
	bool fails = --countdown == 0 || (failed && stays_short);

	failed |= fails;
	return fails;
}

void *__wrap_malloc(size_t size)
{
	if (fails_now())
		return NULL;
	live_blocks++;
	return __real_malloc(size);
}

void *__wrap_realloc(void *block, size_t size)
{
	if (fails_now())
		return NULL;
	live_blocks += !block;
	return __real_realloc(block, size);
}

void __wrap_free(void *block)
{
	live_blocks -= block != NULL;
	__real_free(block);
}

/* With 0, no allocation fails. */
static void fail_allocation(long number, bool and_the_rest)
{
	countdown = number;
	stays_short = and_the_rest;
	failed = false;
}

static void parse_with_each_failure(struct span text, bool and_the_rest)
{
	json_error_t wanted_cause, cause;
	json_auto_t *wanted = json_loadb(text.data, text.size, FLAGS, &wanted_cause);
	long blocks = live_blocks;
	json_t *root = NULL;
	int rc;

	for (long number = 1;; number++) {
		fail_allocation(number, and_the_rest);
		rc = json_tree_parse(text, FLAGS, JSON_TREE_UNLIMITED, &root, &cause);
		if (!failed)
			break;
		assert_int_equal(rc, -ENOMEM);
		assert_null(root);
		assert_int_equal(live_blocks, blocks);
	}
	fail_allocation(0, false);
	assert_int_equal(rc, wanted ? 0 : -EINVAL);
	if (wanted) {
		assert_true(json_equal(root, wanted));
	} else {
		assert_string_equal(cause.text, wanted_cause.text);
		assert_int_equal(cause.position, wanted_cause.position);
	}
	json_decref(root);
}

/* The lexer's buffer grows at each byte of each kind of token, at each offset in a chunk. */
static void any_allocation_may_fail_in_any_token(void **state)
{
	static const char *const shapes[][3] = {
		{"\"", "a", "\""},
		{"[\"", "a",
		 "\xf0\x9f\x98\x80\\ud83d\\ude00\\n\xe2\x82\xac\",\"and then a longer one\"]"},
		{"[0.", "1", ",1234567890123456789,[],{},true]"},
		{"{\"", "k", "\":{\"a\":[1,2,3,4,5,6,7,8,9],\"b\":null}}"},
		{"[1,", "x", "]"},
		{"[", "9", "]"},
		{"{\"a\":\"", "a", "\",\"a\":1}"},
		{"[\"", "a", "\n\"]"},
		{"[\"", "a", "\xe2\x82"},
	};

	for (size_t shape = 0; shape < COUNT_OF(shapes); shape++) {
		for (size_t size = 0; size < (size_t)140 * 8; size++) {
			CLEANUP(buffer_finish) struct buffer text = {0};

			buffer_printf(&text, "%*s%s", (int)(size % 8), "", shapes[shape][0]);
			for (size_t i = 0; i < size / 8; i++)
				buffer_add_text(&text, shapes[shape][1]);
			buffer_add_text(&text, shapes[shape][2]);
			parse_with_each_failure(buffer_span(&text), false);
			parse_with_each_failure(buffer_span(&text), true);
		}
	}
}

static void a_budget_gives_the_whole_tree_or_none(void **state)
{
	struct span text =
		span_of("{\"a key of more than sixteen bytes\":[{},{},[0.12345678901234567]]}");
	json_auto_t *wanted = json_loadb(text.data, text.size, FLAGS, NULL);
	json_auto_t *root = NULL;
	long blocks = live_blocks;
	size_t budget = 0;

	for (; json_tree_parse(text, FLAGS, budget, &root, NULL) == -EFBIG; budget++)
		assert_int_equal(live_blocks, blocks);
	assert_in_range(budget, 500, 3000);
	assert_true(json_equal(root, wanted));
}

static void printing_gives_the_whole_text_or_fails(void **state)
{
	const char *text =
		"{\"a\":[1],\"a key that is long enough to make the buffer grow\":{\"b\":2}}";
	json_auto_t *value = json_loads(text, 0, NULL);
	struct error err;
	int rc = -ENOMEM;

	for (long number = 1; rc < 0; number++) {
		CLEANUP(buffer_finish) struct buffer out = {0};

		fail_allocation(number, false);
		rc = json_tree_print(value, &out, &err);
		assert_int_equal(rc, failed ? -ENOMEM : 0);
		if (rc == 0)
			assert_string_equal(out.data, text);
	}
	fail_allocation(0, false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_allocation_may_fail_in_any_token),
		cmocka_unit_test(a_budget_gives_the_whole_tree_or_none),
		cmocka_unit_test(printing_gives_the_whole_text_or_fails),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
