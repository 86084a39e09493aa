/* Removal and repair, alone and beside other threads. */
#include "tests/unit/index/fixture.h"

#include <pthread.h>
#include <unistd.h>

#define DIMENSION 24

/* The query is nudged, so that it is found by the links and not by its code. */
static void assert_all_find_themselves(struct fixture *fixture)
{
	float vector[DIMENSION] = {0};
	struct hnsw_query query = query_for(vector, 1);
	struct hnsw_hit hit;

	for (uint32_t owner = 0; owner < fixture->owner_limit; owner++) {
		if (!fixture->parts[owner])
			continue;
		for (size_t i = 0; i < DIMENSION; i++)
			vector[i] = fixture->vectors[owner][i] + (i % 2 ? 0.02F : -0.02F);
		assert_int_equal(fixture_search(fixture, &query, &hit), 1);
		assert_int_equal(hit.owner, owner);
	}
}

static void survivors_find_themselves(void **state)
{
	FIXTURE fixture = fixture_create(SPACE_L2, DIMENSION, 8000);

	fixture_fill(fixture, 0, 8000);
	fixture_work_and_validate(fixture);
	for (uint32_t owner = 0; owner < 8000; owner += 2)
		fixture_remove(fixture, owner);
	for (uint32_t owner = 1; owner < 8000; owner += 2)
		if (random_below(10) < 3)
			fixture_fill(fixture, owner, owner + 1);
	fixture_work_and_validate(fixture);
	assert_all_find_themselves(fixture);
	fixture_reload(fixture);
	assert_all_find_themselves(fixture);
}

static void memory_levels_off(void **state)
{
	FIXTURE fixture =
		fixture_create_with((struct hnsw_config){SPACE_L2, DIMENSION, 8, 20, 0}, 3500);
	size_t early = 0;

	fixture_fill(fixture, 0, 3000);
	for (int round = 0; round < 100; round++) {
		fixture_fill(fixture, 3000, 3500);
		fixture_work(fixture);
		for (uint32_t owner = 3000; owner < 3500; owner++)
			fixture_remove(fixture, owner);
		fixture_work_and_validate(fixture);
		assert_at_least(fixture_random_recall(fixture, 2), 0.7);
		if (round == 5)
			early = hnsw_memory(fixture->index);
	}
	assert_in_range(hnsw_memory(fixture->index), 1, early + early / 20);
}

static void replacing_the_oldest_keeps_recall(void **state)
{
	FIXTURE fixture = fixture_create(SPACE_COSINE, DIMENSION, 4000);

	fixture_fill(fixture, 0, 4000);
	fixture_work_and_validate(fixture);
	size_t memory = hnsw_memory(fixture->index);
	double fresh = fixture_random_recall(fixture, 200);

	for (uint32_t i = 0; i < 3 * 4000; i++) {
		fixture_remove(fixture, i % 4000);
		fixture_work(fixture);
		fixture_fill(fixture, i % 4000, i % 4000 + 1);
		fixture_work(fixture);
	}
	fixture_work_and_validate(fixture);
	assert_at_least(fixture_random_recall(fixture, 200), fresh - 0.005);
	assert_in_range(hnsw_memory(fixture->index), 1, memory + memory * 15 / 100);
	assert_all_find_themselves(fixture);
}

static size_t saved_size(struct fixture *fixture)
{
	CLEANUP(buffer_finish) struct buffer saved = {0};

	must(hnsw_save(fixture->index, &saved, NULL, &err));
	return saved.size;
}

static void an_emptied_index_shrinks(void **state)
{
	FIXTURE big = fixture_create(SPACE_L2, DIMENSION, 6000);
	FIXTURE fresh = fixture_create(SPACE_L2, DIMENSION, 6000);

	fixture_fill(big, 0, 6000);
	fixture_work_and_validate(big);
	size_t memory = hnsw_memory(big->index);
	for (uint32_t owner = 0; owner < 6000; owner++) {
		if (owner % 10)
			fixture_remove(big, owner);
		else
			fixture_add(fresh, owner, big->vectors[owner], 1);
		fixture_work(big);
	}
	fixture_work_and_validate(big);
	fixture_work_and_validate(fresh);
	assert_in_range(saved_size(big), 1, saved_size(fresh) * 115 / 100);
	assert_in_range(hnsw_memory(big->index), 1, memory / 3);
}

/* Few distinct values, so that there are duplicates and ties. */
static void change_at_random(struct fixture *fixture)
{
	uint32_t owner = random_below(fixture->owner_limit);
	size_t parts = 1 + random_below(3);
	float vectors[3 * DIMENSION];

	if (random_below(5) < 2) {
		fixture_remove(fixture, owner);
		return;
	}
	random_vector(vectors, parts * fixture->config.dimension);
	if (random_below(10) == 0)
		for (size_t i = 0; i < fixture->config.dimension; i++)
			vectors[i] = i < 3 ? (float)random_below(2) : 0;
	fixture_add(fixture, owner, vectors, parts);
}

static void check_a_random_query(struct fixture *fixture)
{
	float vector[DIMENSION] = {0};
	struct hnsw_query query = query_for(vector, 1 + random_below(20));

	random_vector(vector, DIMENSION);
	query.ef = 20;
	fixture_recall(fixture, &query);
	query.exact = true;
	assert_exact(fixture, &query);
}

/* Short lists leave little room for children, and tiny graphs often lose their root. */
static void random_changes_keep_the_invariants(void **state)
{
	for (unsigned run = 0; run < 18; run++) {
		const size_t owners[] = {6, 60, 1500};
		struct hnsw_config config = {run % 3, run % 2 ? 2 : DIMENSION, 2 + run / 9 * 3, 1,
					     0};
		FIXTURE fixture = fixture_create_with(config, owners[run / 3 % 3]);

		for (int step = 0; step < 150; step++) {
			for (size_t i = random_below(fixture->owner_limit / 6 + 3); i > 0; i--)
				change_at_random(fixture);
			if (random_below(3))
				must(hnsw_work(fixture->index, &err));
			if (random_below(4) == 0)
				fixture_work(fixture);
			if (random_below(20) == 0)
				fixture_reload(fixture);
			must(hnsw_validate(fixture->index, &err));
			check_a_random_query(fixture);
		}
	}
}

struct shared_state {
	struct fixture *fixture;
	pthread_rwlock_t
		caller_lock; /* keeps exclusive calls apart from shared ones, as a caller must */
	atomic_bool stop;
	atomic_uint failures, searches;
};

static void *work_on(void *context)
{
	struct shared_state *shared = context;
	struct hnsw *index = shared->fixture->index;
	struct error err;

	while (!shared->stop) {
		int rc = hnsw_work(index, &err);

		shared->failures += rc < 0 || hnsw_memory(index) == 0;
		if (rc == 0)
			usleep(200);
	}
	return NULL;
}

/* Whether a stored vector is found at once, whatever the workers are doing to its node. */
static bool finds_stored(struct fixture *fixture, uint32_t owner)
{
	struct hnsw_query query = query_for(fixture->vectors[owner], 1);
	CLEANUP(buffer_finish) struct buffer saved = {0};
	struct hnsw_hit hit;
	struct error err;

	query.ef = 20;
	if (owner % 100 == 0 && hnsw_save(fixture->index, &saved, NULL, &err) < 0)
		return false;
	return hnsw_search(fixture->index, &query, &fixture->source, &hit, &err) == 1 &&
	       hit.distance == 0;
}

static void *search_on(void *context)
{
	struct shared_state *shared = context;

	random_seed(7);
	while (!shared->stop) {
		uint32_t owner = random_below(shared->fixture->owner_limit);

		pthread_rwlock_rdlock(&shared->caller_lock);
		if (shared->fixture->parts[owner])
			shared->failures += !finds_stored(shared->fixture, owner);
		pthread_rwlock_unlock(&shared->caller_lock);
		if (++shared->searches % 8 == 0)
			usleep(200);
	}
	return NULL;
}

static void searches_and_changes_run_beside_workers(void **state)
{
	FIXTURE fixture =
		fixture_create_with((struct hnsw_config){SPACE_L2, DIMENSION, 6, 30, 0}, 2500);
	struct shared_state shared = {
		fixture, .caller_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
	pthread_t threads[5];

	for (size_t i = 0; i < COUNT_OF(threads); i++)
		assert_int_equal(
			pthread_create(&threads[i], NULL, i < 3 ? work_on : search_on, &shared), 0);
	for (unsigned round = 1; round <= 100; round++) {
		pthread_rwlock_wrlock(&shared.caller_lock);
		for (int i = 0; i < 100; i++)
			change_at_random(fixture);
		hnsw_rebuild_finish(fixture->index);
		if (round % 20 == 0)
			must(hnsw_validate(fixture->index, &err));
		pthread_rwlock_unlock(&shared.caller_lock);
		if (round == 50 || hnsw_needs_rebuild(fixture->index))
			must(hnsw_rebuild_step(fixture->index, &fixture->source, &err));
		while (shared.searches < round * 20 ||
		       (!hnsw_needs_rebuild(fixture->index) && hnsw_backlog(fixture->index) > 200))
			usleep(200);
	}
	shared.stop = true;
	for (size_t i = 0; i < COUNT_OF(threads); i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(shared.failures, 0);
	fixture_work_and_validate(fixture);
	assert_at_least(fixture_random_recall(fixture, 50), 0.9);
}

/* Each owner is found by its present vector, and there are no others. */
static void assert_all_have_their_own_vector(struct fixture *fixture)
{
	static struct hnsw_hit hits[9000];
	size_t count = 0;

	for (uint32_t owner = 0; owner < fixture->owner_limit; owner++) {
		struct hnsw_query query = query_for(fixture->vectors[owner], 1);

		if (!fixture->parts[owner])
			continue;
		assert_int_equal(fixture_search(fixture, &query, hits), 1);
		assert_int_equal(hits[0].owner, owner);
		count++;
	}
	struct hnsw_query all = query_for((float[DIMENSION]){0}, COUNT_OF(hits));
	assert_int_equal(fixture_search(fixture, &all, hits), count);
}

/* Changes fall on both sides of the point that the copying has reached, and after its end. */
static void a_rebuild_takes_short_steps_and_follows_changes(void **state)
{
	FIXTURE fixture =
		fixture_create_with((struct hnsw_config){SPACE_L2, DIMENSION, 4, 16, 0}, 9000);
	float vector[DIMENSION];
	struct hnsw_query query = query_for(vector, 10);
	uint32_t owner_end = 8000;

	query.exact = true;
	fixture_fill(fixture, 0, owner_end);
	for (int complete = 0; !complete;) {
		size_t fetches = fixture->fetches;

		must(complete = hnsw_rebuild_step(fixture->index, &fixture->source, &err));
		assert_in_range(fixture->fetches - fetches, 0, 1024);
		assert_true(hnsw_needs_rebuild(fixture->index));
		for (int i = 0; i < 50; i++) {
			uint32_t replaced = (uint32_t)random_below(8000);

			fixture_fill(fixture, replaced, replaced + 1);
			fixture_remove(fixture, (uint32_t)random_below(8000));
		}
		fixture_fill(fixture, owner_end, owner_end + 1);
		owner_end += owner_end < 8999;
		if (!complete)
			hnsw_rebuild_finish(fixture->index); /* too early, so it does nothing */
		random_vector(vector, DIMENSION);
		assert_exact(fixture, &query);
	}
	hnsw_rebuild_finish(fixture->index);
	assert_false(hnsw_needs_rebuild(fixture->index));
	fixture_work_and_validate(fixture);
	assert_all_have_their_own_vector(fixture);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(survivors_find_themselves),
		cmocka_unit_test(memory_levels_off),
		cmocka_unit_test(replacing_the_oldest_keeps_recall),
		cmocka_unit_test(an_emptied_index_shrinks),
		cmocka_unit_test(a_rebuild_takes_short_steps_and_follows_changes),
		cmocka_unit_test(random_changes_keep_the_invariants),
		cmocka_unit_test(searches_and_changes_run_beside_workers),
	};

	return cmocka_run_group_tests(tests, fixture_setup, NULL);
}
