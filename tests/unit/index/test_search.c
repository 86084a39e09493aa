/* What a search finds, on indexes large enough to use the graph and on small ones. */
#include "tests/unit/index/fixture.h"

#include <math.h>

#define DIMENSION 100
#define COUNT 10000
#define WORDS ((COUNT + 63) / 64)

/* Like real embeddings, and unlike random vectors, these vary in few directions. */
static void natural_vector(float *vector)
{
	float hidden[11];

	random_vector(hidden, COUNT_OF(hidden));
	for (size_t i = 0; i < DIMENSION; i++)
		vector[i] = hidden[i % 11] + hidden[i / 11] * (i % 2 ? 1.0F : -1.0F);
}

static void fill_naturally(struct fixture *fixture, uint32_t first, uint32_t end)
{
	float vector[DIMENSION];

	for (uint32_t owner = first; owner < end; owner++) {
		natural_vector(vector);
		fixture_add(fixture, owner, vector, 1);
	}
}

static struct fixture *natural_index(enum space space, uint32_t count)
{
	struct fixture *fixture = fixture_create(space, DIMENSION, COUNT);

	fill_naturally(fixture, 0, count);
	fixture_work_and_validate(fixture);
	return fixture;
}

/* Tests that use the state only read it. */
static int build_shared(void **state)
{
	fixture_setup(state);
	*state = natural_index(SPACE_L2, COUNT);
	return 0;
}

static int destroy_shared(void **state)
{
	FIXTURE fixture = *state;

	return !fixture;
}

static void allow(uint64_t *allowed, uint32_t owner)
{
	allowed[owner / 64] |= UINT64_C(1) << owner % 64;
}

static void a_removed_vector_is_not_found(void **state)
{
	FIXTURE fixture = fixture_create(SPACE_L2, 3, 3);
	const float vectors[][3] = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
	struct hnsw_query query = query_for(vectors[0], 1);
	struct hnsw_hit hit;

	assert_int_equal(fixture_search(fixture, &query, &hit), 0);
	for (uint32_t owner = 0; owner < 3; owner++)
		fixture_add(fixture, owner, vectors[owner], 1);
	fixture_remove(fixture, 0);
	hnsw_remove(fixture->index, 12345);
	assert_int_equal(fixture_search(fixture, &query, &hit), 1);
	assert_int_equal(hit.owner, 1);
	assert_true(hit.distance == 27);
}

static void bad_input_is_refused(void **state)
{
	const struct hnsw_config configs[] = {
		{SPACE_L2, 0, 16, 100, 0}, {SPACE_L2, 65537, 16, 100, 0},
		{SPACE_L2, 3, 1, 100, 0},  {SPACE_L2, 3, 257, 100, 0},
		{SPACE_L2, 3, 16, 0, 0},   {SPACE_L2, 3, 16, 4097, 0},
	};
	const float bad[][2] = {{1, NAN}, {-NAN, 1}, {INFINITY, 0}, {0, -INFINITY}};
	FIXTURE fixture = fixture_create(SPACE_L2, 2, 1);
	struct hnsw *index;
	struct hnsw_hit hit;
	struct error failure;

	for (size_t i = 0; i < COUNT_OF(configs); i++)
		assert_int_equal(hnsw_create(&configs[i], &index, &failure), -EINVAL);
	fixture_fill(fixture, 0, 1);
	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		struct hnsw_query query = query_for(bad[i], 1);

		assert_int_equal(hnsw_add(fixture->index, 0, bad[i], 1, &failure), -EINVAL);
		assert_int_equal(
			hnsw_search(fixture->index, &query, &fixture->source, &hit, &failure),
			-EINVAL);
	}
	assert_true(fixture_random_recall(fixture, 1) == 1);
}

static void the_extreme_settings_work(void **state)
{
	const struct hnsw_config configs[] = {{SPACE_IP, 65536, 2, 1, 0},
					      {SPACE_COSINE, 1, 16, 100, 0},
					      {SPACE_L2, 30, 256, 4096, 0}};
	const uint32_t counts[] = {20, 3000, 700};

	for (size_t i = 0; i < COUNT_OF(configs); i++) {
		FIXTURE fixture = fixture_create_with(configs[i], counts[i]);

		fixture_fill(fixture, 0, counts[i]);
		fixture_work_and_validate(fixture);
		for (uint32_t owner = 0; owner < counts[i]; owner += 10)
			fixture_remove(fixture, owner);
		fixture_work_and_validate(fixture);
		assert_at_least(fixture_random_recall(fixture, 3), 1);
	}
}

static void a_graph_search_fetches_few_vectors(void **state)
{
	struct fixture *fixture = *state;
	float vector[DIMENSION] = {0};
	struct hnsw_query query = query_for(vector, 10);
	double recall = 0;

	fixture->fetches = 0;
	for (int i = 0; i < 100; i++) {
		natural_vector(vector);
		recall += fixture_recall(fixture, &query) / 100;
	}
	assert_at_least(recall, 0.995);
	assert_in_range(fixture->fetches, 100 * 10, 100 * 15);
}

static void k_may_be_anything(void **state)
{
	struct fixture *fixture = *state;
	const size_t ks[] = {0, 1, 150, 2000, SIZE_MAX};
	struct hnsw_query query = query_for(fixture->vectors[5], 0);

	query.excluded = 5;
	for (size_t i = 0; i < COUNT_OF(ks); i++) {
		query.k = ks[i];
		query.ef = i ? 10 : SIZE_MAX;
		assert_at_least(fixture_recall(fixture, &query), 0.97);
	}
}

static void the_farthest_can_be_filtered_for(void **state)
{
	struct fixture *fixture = *state;
	static struct hnsw_hit all[COUNT];
	uint64_t allowed[WORDS] = {0};
	struct hnsw_query query = query_for(fixture->vectors[0], COUNT);

	assert_int_equal(fixture_search(fixture, &query, all), COUNT);
	for (size_t i = COUNT - 12; i < COUNT; i++)
		allow(allowed, all[i].owner);
	query.allowed = allowed;
	query.allowed_words = WORDS;
	query.k = 10;
	assert_exact(fixture, &query);
	query.k = 50;
	assert_int_equal(fixture_search(fixture, &query, all), 12);
	query.allowed_words = 0;
	assert_int_equal(fixture_search(fixture, &query, all), 0);
}

/* If `hostile`, the filter keeps the side of the data that is away from the query. */
static double filtered_recall(struct fixture *fixture, uint32_t per_mille, bool hostile)
{
	float vector[DIMENSION] = {0};
	struct hnsw_query query = query_for(vector, 10);
	double recall = 0;

	for (int i = 0; i < 30; i++) {
		uint64_t allowed[WORDS] = {0};

		natural_vector(vector);
		for (uint32_t owner = 0; owner < COUNT; owner++)
			if (random_below(1000) < per_mille &&
			    !(hostile && fixture->vectors[owner][1] * vector[1] > 0))
				allow(allowed, owner);
		query.allowed = allowed;
		query.allowed_words = WORDS - 1;
		recall += fixture_recall(fixture, &query) / 30;
	}
	return recall;
}

static void filters_keep_recall(void **state)
{
	const uint32_t shares[] = {1, 10, 100, 700, 1000};

	for (size_t i = 0; i < COUNT_OF(shares); i++) {
		assert_at_least(filtered_recall(*state, shares[i], false), 0.99);
		assert_at_least(filtered_recall(*state, shares[i], true), 0.99);
	}
}

static void a_failed_fetch_fails_the_search(void **state)
{
	FIXTURE fixture = fixture_create(SPACE_L2, 3, 1);
	struct hnsw_query query = query_for((const float[3]){0}, 1);
	struct hnsw_hit hit;
	struct error failure;

	fixture_fill(fixture, 0, 1);
	fixture_record(fixture, 0, NULL, 0);
	fixture->source.prefetch = NULL;
	assert_int_equal(hnsw_search(fixture->index, &query, &fixture->source, &hit, &failure),
			 -ENOENT);
}

static void what_waits_is_found(void **state)
{
	FIXTURE fixture = fixture_create(SPACE_IP, DIMENSION, COUNT);
	float vector[DIMENSION] = {0};
	struct hnsw_query query = query_for(vector, 10);

	query.ef = 10;
	fill_naturally(fixture, 0, 3000);
	for (int i = 0; i < 10; i++) {
		natural_vector(vector);
		assert_exact(fixture, &query);
		must(hnsw_work(fixture->index, &err));
	}
	fixture_work_and_validate(fixture);
	for (size_t i = 0; i < DIMENSION; i++)
		vector[i] *= 10;
	fixture_add(fixture, 3000, vector, 1);
	assert_int_equal(hnsw_backlog(fixture->index), 1);
	query.k = 1;
	assert_exact(fixture, &query);
}

static void copies_are_found_whole(void **state)
{
	for (uint32_t others = 0; others <= 4000; others += 4000) {
		FIXTURE fixture = natural_index(SPACE_COSINE, 5);

		for (uint32_t owner = 5; owner < 500; owner++)
			fixture_add(fixture, owner, fixture->vectors[owner % 5], 1);
		fill_naturally(fixture, 500, 520 + others);
		fixture_work_and_validate(fixture);
		fixture_remove(fixture, 0);
		for (uint32_t owner = 495; owner < 520; owner++) {
			struct hnsw_query query =
				query_for(fixture->vectors[owner], owner < 500 ? 99 : 1);

			assert_exact(fixture, &query);
			query.k = (query.k + 1) / 2;
			assert_exact(fixture, &query);
		}
	}
}

static void an_outlier_is_found(void **state)
{
	FIXTURE fixture = fixture_create(SPACE_L2, DIMENSION, COUNT);
	float far[DIMENSION] = {[7] = 1e6F, [8] = -3e5F};
	struct hnsw_query query = query_for(far, 1);

	fill_naturally(fixture, 1, 2000);
	fixture_add(fixture, 0, far, 1);
	fill_naturally(fixture, 2000, 5000);
	fixture_work_and_validate(fixture);
	assert_exact(fixture, &query);
	far[9] = 1e5F;
	assert_exact(fixture, &query);
}

static void a_zero_vector_ties_with_everything(void **state)
{
	FIXTURE fixture = natural_index(SPACE_COSINE, 4000);
	const float zero[DIMENSION] = {0};
	struct hnsw_query query = query_for(zero, 10);

	fixture_add(fixture, 4000, zero, 1);
	fixture_work_and_validate(fixture);
	assert_exact(fixture, &query);
}

static void owners_with_many_parts_count_once(void **state)
{
	enum {
		PARTS = 150
	};
	FIXTURE fixture = fixture_create(SPACE_L2, DIMENSION, 100);
	static float parts[PARTS][DIMENSION];
	float centre[DIMENSION] = {0};
	struct hnsw_query query = query_for(centre, 5);
	double recall = 0;

	for (uint32_t owner = 0; owner < 100; owner++) {
		natural_vector(centre);
		for (size_t part = 0; part < PARTS; part++) {
			natural_vector(parts[part]);
			for (size_t i = 0; i < DIMENSION; i++)
				parts[part][i] = centre[i] + parts[part][i] / 3;
		}
		fixture_add(fixture, owner, parts[0], PARTS);
	}
	fixture_work_and_validate(fixture);
	for (int i = 0; i < 40; i++) {
		natural_vector(centre);
		query.exact = false;
		recall += fixture_recall(fixture, &query) / 40;
		query.exact = true;
		assert_exact(fixture, &query);
	}
	assert_at_least(recall, 0.95);
}

static void memory_is_a_byte_a_value_and_a_little(void **state)
{
	const struct fixture *fixture = *state;
	FIXTURE tiny = natural_index(SPACE_L2, 10);

	assert_in_range(hnsw_memory(fixture->index), COUNT * DIMENSION, COUNT * (DIMENSION + 300));
	assert_in_range(hnsw_memory(tiny->index), 10 * DIMENSION, 12000);
}

/* One cluster is more than a narrow beam holds, and its members are all about as far. */
static void a_tight_cluster_does_not_trap_a_narrow_beam(void **state)
{
	enum {
		CLUSTERS = 400,
		MEMBERS = 40,
		VALUES = 16,
		QUERIES = 200
	};
	FIXTURE fixture = fixture_create(SPACE_L2, VALUES, (size_t)CLUSTERS * MEMBERS);
	static float centres[CLUSTERS][VALUES];
	float vector[VALUES] = {0};
	struct hnsw_query query = query_for(vector, 10);
	double recall = 0;

	for (size_t i = 0; i < CLUSTERS; i++)
		random_vector(centres[i], VALUES);
	for (uint32_t owner = 0; owner < CLUSTERS * MEMBERS; owner++) {
		for (size_t i = 0; i < VALUES; i++)
			vector[i] = centres[owner % CLUSTERS][i] + random_normal() / 20;
		fixture_add(fixture, owner, vector, 1);
	}
	fixture_work_and_validate(fixture);
	query.ef = 30;
	for (int i = 0; i < QUERIES; i++) {
		random_vector(vector, VALUES);
		recall += fixture_recall(fixture, &query) / QUERIES;
	}
	assert_at_least(recall, 0.85);
}

static void near_vectors_mostly_share_an_entry_hint(void **state)
{
	const struct fixture *fixture = *state;
	FIXTURE empty = fixture_create(SPACE_L2, DIMENSION, 1);
	uint64_t place, moved, before = 0;
	size_t near = 0, far = 0;
	float vector[DIMENSION];

	for (int i = 0; i < 100; i++, before = place) {
		random_vector(vector, DIMENSION);
		must(hnsw_locate(fixture->index, vector, &place, &err));
		vector[0] += 0.001F;
		must(hnsw_locate(fixture->index, vector, &moved, &err));
		near += moved == place;
		far += before == place;
	}
	assert_in_range(near, 90, 100);
	assert_in_range(far, 0, 50);
	must(hnsw_locate(empty->index, vector, &place, &err));
	assert_int_equal(place, 0);
}

static void any_entry_hint_is_a_sound_start(void **state)
{
	struct fixture *fixture = *state;
	float vector[DIMENSION] = {0};
	struct hnsw_query query = query_for(vector, 10);
	double recall = 0;

	for (int i = 0; i < 100; i++) {
		random_vector(vector, DIMENSION);
		query.entry_hint = i % 4 ? random_below(COUNT + 2) : random_bits();
		recall += fixture_recall(fixture, &query) / 100;
	}
	assert_at_least(recall, 0.95);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_removed_vector_is_not_found),
		cmocka_unit_test(bad_input_is_refused),
		cmocka_unit_test(the_extreme_settings_work),
		cmocka_unit_test(memory_is_a_byte_a_value_and_a_little),
		cmocka_unit_test(a_graph_search_fetches_few_vectors),
		cmocka_unit_test(k_may_be_anything),
		cmocka_unit_test(the_farthest_can_be_filtered_for),
		cmocka_unit_test(filters_keep_recall),
		cmocka_unit_test(a_failed_fetch_fails_the_search),
		cmocka_unit_test(what_waits_is_found),
		cmocka_unit_test(copies_are_found_whole),
		cmocka_unit_test(an_outlier_is_found),
		cmocka_unit_test(a_tight_cluster_does_not_trap_a_narrow_beam),
		cmocka_unit_test(near_vectors_mostly_share_an_entry_hint),
		cmocka_unit_test(any_entry_hint_is_a_sound_start),
		cmocka_unit_test(a_zero_vector_ties_with_everything),
		cmocka_unit_test(owners_with_many_parts_count_once),
	};

	return cmocka_run_group_tests(tests, build_shared, destroy_shared);
}
