/* Indexes with codes of 1, 2 and 4 bits. test_wide_shapes.c has their recall on awkward data. */
#include "tests/unit/index/fixture.h"

#include <math.h>

#define MOST_DIMENSION 200
#define MOST_PARTS 4
#define COUNT 2000

/* Some owners have several parts, some a copy of another's vector, and some a zero vector. */
static void fill_mixed(struct fixture *fixture)
{
	size_t dimension = fixture->config.dimension;
	float vectors[MOST_PARTS * MOST_DIMENSION];

	for (uint32_t owner = 0; owner < COUNT; owner++) {
		size_t parts = owner % 7 == 3 ? MOST_PARTS : 1;

		for (size_t part = 0; part < parts; part++)
			random_embedding(vectors + part * dimension, dimension);
		if (owner % 11 == 10)
			memcpy(vectors, fixture->vectors[owner / 2], dimension * sizeof(float));
		if (owner % 400 == 9)
			memset(vectors, 0, dimension * sizeof(float));
		fixture_add(fixture, owner, vectors, parts);
	}
}

static void check_answers(struct fixture *fixture)
{
	enum {
		QUERIES = 12
	};
	float vector[MOST_DIMENSION] = {0};
	uint64_t allowed[COUNT / 64];
	double recall = 0;

	for (size_t i = 0; i < QUERIES; i++) {
		struct hnsw_query query = query_for(vector, i % 3 ? 10 : 40);

		for (size_t word = 0; word < COUNT_OF(allowed); word++)
			allowed[word] = random_bits() | 0x5555555555555555;
		query.allowed = i % 2 ? allowed : NULL;
		query.allowed_words = COUNT_OF(allowed);
		query.ef = 40;
		recall += fixture_recall(fixture, &query) / QUERIES;
		query.exact = true;
		assert_exact(fixture, &query);
		random_embedding(vector, fixture->config.dimension);
		if (i == 1)
			memcpy(vector, fixture->vectors[10],
			       fixture->config.dimension * sizeof(float));
	}
	assert_at_least(recall, 0.9);
}

static void assert_reloading_changes_no_answer(struct fixture *fixture)
{
	struct hnsw_hit before[10], after[10];
	float vector[MOST_DIMENSION] = {0};
	struct hnsw_query query = query_for(vector, 10);

	query.ef = 10;
	random_embedding(vector, fixture->config.dimension);
	assert_int_equal(fixture_search(fixture, &query, before), 10);
	fixture_reload(fixture);
	assert_int_equal(hnsw_backlog(fixture->index), 0);
	assert_int_equal(fixture_search(fixture, &query, after), 10);
	assert_memory_equal(before, after, sizeof(before));
}

static void answers_are_right(void **state)
{
	const size_t dimensions[] = {64, 97, MOST_DIMENSION};

	for (unsigned run = 0; run < 9; run++) {
		struct hnsw_config config = {run % 3, dimensions[(run + run / 3) % 3], 8, 40,
					     1U << run / 3};
		FIXTURE fixture = fixture_create_with(config, COUNT);

		fill_mixed(fixture);
		check_answers(fixture);
		fixture_work(fixture);
		for (uint32_t owner = 1; owner < COUNT; owner += 10)
			fixture_remove(fixture, owner);
		fixture_work_and_validate(fixture);
		assert_reloading_changes_no_answer(fixture);
		assert_int_equal(hnsw_code_bits(fixture->index), config.code_bits);
		check_answers(fixture);
	}
}

static void other_dimensions_get_larger_codes(void **state)
{
	const size_t dimensions[] = {3, 63, 64, 16384, 16385};
	const unsigned bits[] = {32, 8, 2, 2, 8};

	for (size_t i = 0; i < COUNT_OF(dimensions); i++) {
		FIXTURE fixture = fixture_create_with(
			(struct hnsw_config){SPACE_L2, dimensions[i], 4, 16, 2}, 20);

		fixture_fill(fixture, 0, 20);
		fixture_work_and_validate(fixture);
		assert_int_equal(hnsw_code_bits(fixture->index), bits[i]);

		struct hnsw_query query = query_for(fixture->vectors[7], 5);
		query.exact = true;
		assert_exact(fixture, &query);
	}
}

static void codes_that_are_all_alike_are_replaced_for_good(void **state)
{
	const enum space spaces[] = {SPACE_L2, SPACE_COSINE};
	float vector[64];

	for (size_t s = 0; s < COUNT_OF(spaces); s++) {
		FIXTURE fixture =
			fixture_create_with((struct hnsw_config){spaces[s], 64, 8, 40, 1}, 1500);

		for (uint32_t owner = 0; owner < 1500; owner++) {
			random_vector(vector, COUNT_OF(vector));
			for (size_t i = 0; i < COUNT_OF(vector); i++)
				vector[i] += 1000 * sinf((float)i);
			fixture_add(fixture, owner, vector, 1);
		}
		fixture_work_and_validate(fixture);

		unsigned bits = hnsw_code_bits(fixture->index);
		assert_in_range(bits, 8, 32);
		fixture_reload(fixture);
		assert_int_equal(hnsw_code_bits(fixture->index), bits);
		assert_false(hnsw_needs_rebuild(fixture->index));
	}
}

/* At the least effort, the bounds that re-ranking goes by are often too high. */
static void hits_are_in_order_even_where_a_bound_fails(void **state)
{
	FIXTURE fixture = fixture_create_with((struct hnsw_config){SPACE_L2, 64, 4, 20, 4}, COUNT);
	float vector[64] = {0};
	struct hnsw_query query = query_for(vector, 10);
	double recall = 0;

	fixture_fill_like_embeddings(fixture, 0, COUNT);
	fixture_work(fixture);
	query.ef = 10;
	for (int i = 0; i < 100; i++) {
		random_embedding(vector, COUNT_OF(vector));
		recall += fixture_recall(fixture, &query) / 100;
	}
	assert_at_least(recall, 0.7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(answers_are_right),
		cmocka_unit_test(hits_are_in_order_even_where_a_bound_fails),
		cmocka_unit_test(other_dimensions_get_larger_codes),
		cmocka_unit_test(codes_that_are_all_alike_are_replaced_for_good),
	};

	return cmocka_run_group_tests(tests, fixture_setup, NULL);
}
