#include "index/embed/reply.h"
#include "tests/unit/testing.h"

#include <stdlib.h>

/* Parses a reply to the last two of three texts. Single quotes stand for double ones. */
static int parse(const char *items, struct embeddings *vectors, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer body = {0};

	buffer_printf(&body, "{'data':%s}", items);
	for (char *quote; (quote = strchr(body.data, '\''));)
		*quote = '"';
	*vectors = (struct embeddings){.count = 3};
	return embeddings_parse_reply(buffer_span(&body), 1, 2, vectors, err);
}

static void vectors_go_where_their_index_says(void **state)
{
	static const char *const replies[] = {
		"[{'index':1,'embedding':[3,4]},{'index':0,'embedding':[1,2.5]}]",
		"[{'embedding':[1,2.5]},{'index':1,'embedding':[3,4]}]",
		"[{'embedding':[1,2.5]},{'embedding':[3,4]}]",
	};
	static const float wanted[] = {0, 0, 1, 2.5F, 3, 4};

	for (size_t i = 0; i < COUNT_OF(replies); i++) {
		struct embeddings vectors;
		struct error err;

		assert_int_equal(parse(replies[i], &vectors, &err), 0);
		assert_int_equal(vectors.dimension, 2);
		assert_memory_equal(vectors.values, wanted, sizeof(wanted));
		free(vectors.values);
	}
}

static void a_bad_reply_is_refused_with_its_fault(void **state)
{
	static const char *const cases[][2] = {
		{"[", "not JSON"},
		{"null", "\"data\" array"},
		{"[{'embedding':[1]}]", "1 vectors for 2 texts"},
		{"[{'embedding':[1]},{'embedding':[1,2]}]", "both 1 and 2 dimensions"},
		{"[{'embedding':[1]},{'embedding':[]}]", "no \"embedding\""},
		{"[{'embedding':[1]},7]", "no \"embedding\""},
		{"[{'embedding':[1]},{'embedding':[null]}]", "not a number"},
		{"[{'embedding':[1]},{'index':0,'embedding':[1]}]", "repeats"},
		{"[{'embedding':[1]},{'index':2,'embedding':[1]}]", "not asked for"},
		{"[{'embedding':[1]},{'index':-1,'embedding':[1]}]", "not asked for"},
		{"[{'embedding':[1]},{'index':1.5,'embedding':[1]}]", "not asked for"},
		{"[{'index':'0','embedding':[1]},{'embedding':[1]}]", "not asked for"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct embeddings vectors;
		struct error err;

		assert_int_equal(parse(cases[i][0], &vectors, &err), -EIO);
		assert_mentions(err.message, cases[i][1]);
		free(vectors.values);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(vectors_go_where_their_index_says),
		cmocka_unit_test(a_bad_reply_is_refused_with_its_fault),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
