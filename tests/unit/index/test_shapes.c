/* Recall on data that is awkward for a quantiser or a graph, with a fifth of it deleted. */
#include "tests/unit/index/fixture.h"

#include <math.h>

#define COUNT 6000
#define QUERIES 100
#define MOST_DIMENSION 32

struct shape {
	enum space space;
	size_t dimension;
	/* Changes a random vector; `when` runs from 0 for the first record to 1 for the last. */
	void (*bend)(float *vector, float when);
};

static void leave_alone(float *vector, float when)
{
}

static void offset_alike(float *vector, float when)
{
	for (size_t i = 0; i < MOST_DIMENSION; i++)
		vector[i] += 10000;
}

static void offset_apart(float *vector, float when)
{
	for (size_t i = 0; i < MOST_DIMENSION; i++)
		vector[i] += 1000 * sinf((float)i);
}

static void dominate(float *vector, float when)
{
	vector[3] *= 1000;
}

static void vary_norm(float *vector, float when)
{
	float norm = expf(2 * random_normal());

	for (size_t i = 0; i < MOST_DIMENSION; i++)
		vector[i] *= norm;
}

static void drift(float *vector, float when)
{
	for (size_t i = 0; when > 0.1F && i < MOST_DIMENSION; i++)
		vector[i] = vector[i] * 5 + 300 * when * sinf((float)i);
}

static void enlarge(float *vector, float when)
{
	for (size_t i = 0; i < MOST_DIMENSION; i++)
		vector[i] *= 5e37F;
}

static void make_denormal(float *vector, float when)
{
	for (size_t i = 0; i < MOST_DIMENSION; i++)
		vector[i] *= 1e-41F;
}

static void recall_holds(void **state)
{
	const struct shape *shape = *state;
	FIXTURE fixture = fixture_create(shape->space, shape->dimension, COUNT);
	float vector[MOST_DIMENSION] = {0};
	struct hnsw_query query = query_for(vector, 10);
	double recall = 0;

	for (uint32_t owner = 0; owner < COUNT; owner++) {
		random_vector(vector, shape->dimension);
		shape->bend(vector, (float)owner / COUNT);
		fixture_add(fixture, owner, vector, 1);
	}
	fixture_work_and_validate(fixture);
	for (uint32_t owner = 0; owner < COUNT; owner += 5)
		fixture_remove(fixture, owner);
	fixture_work_and_validate(fixture);
	fixture_reload(fixture);

	for (int i = 0; i < QUERIES; i++) {
		random_vector(vector, shape->dimension);
		shape->bend(vector, (float)i / QUERIES);
		recall += fixture_recall(fixture, &query) / QUERIES;
	}
	assert_at_least(recall, 0.98);
	query.exact = true;
	assert_exact(fixture, &query);
}

#define SHAPE(label, ...)                                                                          \
	{                                                                                          \
		.name = (label), .test_func = recall_holds, .initial_state = &(struct shape)       \
		{                                                                                  \
			__VA_ARGS__                                                                \
		}                                                                                  \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SHAPE("random", SPACE_L2, 32, leave_alone),
		SHAPE("common_offset", SPACE_L2, 32, offset_alike),
		SHAPE("uneven_offset", SPACE_L2, 32, offset_apart),
		SHAPE("uneven_offset_cosine", SPACE_COSINE, 32, offset_apart),
		SHAPE("uneven_offset_ip", SPACE_IP, 32, offset_apart),
		SHAPE("dominant_dimension", SPACE_L2, 32, dominate),
		SHAPE("unequal_norms_ip", SPACE_IP, 32, vary_norm),
		SHAPE("two_dimensions", SPACE_L2, 2, leave_alone),
		SHAPE("three_dimensions_cosine", SPACE_COSINE, 3, leave_alone),
		SHAPE("three_dimensions_ip", SPACE_IP, 3, leave_alone),
		SHAPE("drift", SPACE_L2, 32, drift),
		SHAPE("huge_values", SPACE_L2, 32, enlarge),
		SHAPE("denormal_values_cosine", SPACE_COSINE, 32, make_denormal),
	};

	return cmocka_run_group_tests(tests, fixture_setup, NULL);
}
