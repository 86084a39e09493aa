/* Each allocation in each call fails in turn. The linker sends the allocators here. */
#include "tests/unit/index/fixture.h"

#include <sys/mman.h>

#define DIMENSION 200
#define COUNT 1500

/* Allocations until the one that fails; 0 if none will. */
static unsigned countdown;
static unsigned failures;

static bool fails_now(void)
{
	bool fails = countdown && --countdown == 0;

	failures += fails;
	return fails;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define WRAP(name, failure, parameters, arguments)                                                 \
	void *__real_##name parameters;                                                            \
	void *__wrap_##name parameters;                                                            \
	void *__wrap_##name parameters                                                             \
	{                                                                                          \
		return fails_now() ? (failure) : __real_##name arguments;                          \
	}

WRAP(malloc, NULL, (size_t size), (size))
WRAP(calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(realloc, NULL, (void *old, size_t size), (old, size))
WRAP(reallocarray, NULL, (void *old, size_t count, size_t size), (old, count, size))
WRAP(aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(mmap64, MAP_FAILED, (void *at, size_t size, int protection, int flags, int fd, off_t offset),
     (at, size, protection, flags, fd, offset))
// NOLINTEND(bugprone-macro-parentheses)

/* Repeats the call, failing a later allocation each time, until it succeeds. */
#define persist(index, call)                                                                       \
	for (unsigned nth = 1;; nth++) {                                                           \
		struct error failure;                                                              \
		countdown = nth;                                                                   \
		int rc = (call);                                                                   \
		countdown = 0;                                                                     \
		if (rc >= 0)                                                                       \
			break;                                                                     \
		assert_int_equal(rc, -ENOMEM);                                                     \
		if (index)                                                                         \
			must(hnsw_validate(index, &err));                                          \
	}

static int save_afresh(struct hnsw *index, struct buffer *saved, struct error *err)
{
	buffer_finish(saved);
	return hnsw_save(index, saved, NULL, err);
}

static void a_failed_allocation_loses_nothing(void **state)
{
	FIXTURE fixture =
		fixture_create_with((struct hnsw_config){SPACE_L2, DIMENSION, 4, 20, 0}, COUNT);
	CLEANUP(buffer_finish) struct buffer saved = {0};
	float vector[DIMENSION] = {0};
	struct hnsw_query query = query_for(vector, 10);
	struct hnsw *index = fixture->index, *loaded = NULL;
	struct hnsw_hit hits[10];

	for (uint32_t owner = 0; owner < COUNT; owner++) {
		random_vector(vector, DIMENSION);
		persist(index, hnsw_add(index, owner, vector, 1, &failure));
		fixture_record(fixture, owner, vector, 1);
		persist(index, hnsw_work(index, &failure));
	}
	for (query.ef = 10; query.ef <= 1000; query.ef *= 10)
		persist(index, hnsw_search(index, &query, &fixture->source, hits, &failure));
	persist(index, save_afresh(index, &saved, &failure));
	persist(loaded, hnsw_load(&fixture->config, buffer_span(&saved), COUNT, &loaded, &failure));
	hnsw_destroy(loaded);

	for (uint32_t owner = 30; owner < COUNT; owner++)
		fixture_remove(fixture, owner);
	persist(index, fixture_rebuild(fixture, &failure));
	fixture_work_and_validate(fixture);
	assert_exact(fixture, &query);
	assert_in_range(failures, 100, UINT32_MAX);
}

static void a_round_survives_a_failed_allocation(void **state)
{
	enum {
		WAITING = 4200
	};
	FIXTURE fixture =
		fixture_create_with((struct hnsw_config){SPACE_L2, 96, 4, 16, 4}, WAITING);
	struct hnsw *index = fixture->index;
	struct error failure;
	unsigned before = failures;

	fixture_fill(fixture, 0, WAITING);
	for (unsigned nth = 1; hnsw_has_bulk_work(index); nth++) {
		countdown = nth;
		int rc = hnsw_work_in_bulk(index, &failure);
		bool has_failed = countdown == 0;

		countdown = 0;
		assert_true(rc >= 0 || rc == -ENOMEM);
		if (has_failed)
			must(hnsw_validate(index, &err));
	}
	assert_in_range(failures - before, 15, UINT32_MAX);
	assert_int_equal(hnsw_backlog(index), 0);
	must(hnsw_validate(index, &err));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_failed_allocation_loses_nothing),
		cmocka_unit_test(a_round_survives_a_failed_allocation),
	};

	return cmocka_run_group_tests(tests, fixture_setup, NULL);
}
