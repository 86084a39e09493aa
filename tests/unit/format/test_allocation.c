/* Fails each allocation in turn. The linker sends our calls of the allocator here. */
#include "tests/unit/format/support.h"

#include "store/format/json/framer.h"
#include "store/format/metadata.h"
#include "store/format/record.h"
#include "store/format/request.h"
#include "store/local/cache/facets.h"

static long countdown;

#define WRAP(name, parameters, arguments)                                                          \
	void *__real_##name parameters;                                                            \
	void *__wrap_##name parameters;                                                            \
	void *__wrap_##name parameters                                                             \
	{                                                                                          \
		return --countdown == 0 ? NULL : __real_##name arguments;                          \
	}

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *memory, size_t size), (memory, size))
WRAP(reallocarray, (void *memory, size_t count, size_t size), (memory, count, size))

/* `work` checks its own result whenever it succeeds. */
static void fail_each_allocation(int (*work)(void))
{
	long failed = 0;

	do {
		countdown = ++failed;
		int rc = work();
		if (rc < 0)
			assert_refused(rc, countdown > 0 ? 0 : ENOMEM, "out of memory");
	} while (countdown <= 0);
	countdown = 0;
	assert_true(failed > 10);
}

static int copy_record(void)
{
	static const char text[] =
		"{\"id\":\"a\",\"document\":\"more than sixteen bytes\\n\",\"metadata\":{\"n\":123456789012345,\"t\":[\"x\"]},"
		"\"passages\":[{\"start\":0,\"end\":4,\"embedding\":[1,2]}]}";
	CLEANUP(record_finish) struct record record = {0};
	CLEANUP(buffer_finish) struct buffer out = {0};
	struct framer *framer = NULL;
	struct span value = {0};
	int rc = framer_create(FRAME_ONE, &framer, &err);

	for (const char *at = text; rc == 0; at++) {
		framer_feed(framer, (struct span){at, 1});
		rc = framer_next(framer, &value, &err);
	}
	if (rc == 1)
		rc = record_parse(value, &record, &err);
	framer_destroy(framer);
	if (rc == 0)
		rc = metadata_set(&record.metadata, "t", span_of("[\"x\"]"), &err);
	if (rc < 0)
		return rc;
	record_render(&record, &out);
	if (!out.failed)
		assert_string_equal(out.data, text);
	return buffer_check(&out, &err);
}

static int filter_rows(void)
{
	CLEANUP(request_finish) struct request request = {0};
	struct facets *facets = NULL;
	uint64_t live = UINT64_MAX;
	uint64_t sure = 0;
	uint64_t unsure = 0;
	char metadata[32];
	int rc = request_parse(
		span_of("{\"query_texts\":[\"a\",\"b\"],\"where\":{\"$or\":[{\"n\":{\"$lt\":2}},{\"s\":{\"$in\":[\"x\"]}}]},"
			"\"where_document\":{\"$regex\":\"\\\\w\",\"$contains\":\"a\"}}"),
		&request, &err);

	if (rc == 0)
		rc = facets_create(&facets, &err);
	for (uint32_t row = 0; rc == 0 && row < 600; row++) {
		snprintf(metadata, sizeof(metadata), "{\"n\":%u}", row);
		rc = facets_add(facets, row, span_of(metadata), &err);
	}
	if (rc == 0)
		rc = facets_select(facets, request.filter,
				   &(struct rows){.filled = &live, .count = 64}, &sure, &unsure,
				   &err);
	facets_destroy(facets);
	if (rc == 0)
		rc = filter_match(request.filter, span_of("id"), span_of("{\"s\":\"x\"}"),
				  span_of("a"), &err);
	assert_true(rc < 0 || (rc == 1 && sure == 0 && unsure == 3));
	return rc;
}

static void a_record_is_whole_or_an_error(void **state)
{
	fail_each_allocation(copy_record);
}

static void a_selection_is_right_or_an_error(void **state)
{
	fail_each_allocation(filter_rows);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_record_is_whole_or_an_error),
		cmocka_unit_test(a_selection_is_right_or_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
