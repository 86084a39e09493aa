/* Rounds of bulk linking, beside all else that can happen to an index. */
#include "index/hnsw/graph.h"
#include "index/hnsw/shortlist.h"
#include "tests/unit/index/fixture.h"

#include <stdlib.h>
#include <unistd.h>

#define DIMENSION 96
/* Enough for a round. */
#define WAITING 4500

static struct fixture *create(enum space space, unsigned bits, size_t owner_limit)
{
	return fixture_create_with((struct hnsw_config){space, DIMENSION, 6, 32, bits},
				   owner_limit);
}

static bool is_in_round(const struct fixture *fixture)
{
	return fixture->index->graph->round;
}

static void work_until_linked(struct fixture *fixture, size_t linked)
{
	while (fixture->index->graph->linked_count < linked)
		must(hnsw_work(fixture->index, &err));
	assert_true(is_in_round(fixture));
}

static double recall_of(struct fixture *fixture, size_t queries)
{
	float vector[DIMENSION] = {0};
	struct hnsw_query query = query_for(vector, 10);
	double sum = 0;

	query.ef = 50;
	for (size_t i = 0; i < queries; i++) {
		random_embedding(vector, DIMENSION);
		sum += fixture_recall(fixture, &query);
	}
	return sum / (double)queries;
}

static void change_at_random(struct fixture *fixture)
{
	uint32_t owner = random_below(fixture->owner_limit);

	if (random_below(2))
		fixture_remove(fixture, owner);
	else
		fixture_fill_like_embeddings(fixture, owner, owner + 1);
}

static bool finds_stored(struct fixture *fixture, uint32_t owner)
{
	struct hnsw_query query = query_for(fixture->vectors[owner], 1);
	struct hnsw_hit hit;
	struct error err;

	query.ef = 20;
	return !fixture->parts[owner] ||
	       (hnsw_search(fixture->index, &query, &fixture->source, &hit, &err) == 1 &&
		hit.owner == owner);
}

static bool saves_what_loads(struct fixture *fixture)
{
	CLEANUP(buffer_finish) struct buffer saved = {0};
	struct hnsw *loaded = NULL;
	struct error err;
	bool loads = hnsw_save(fixture->index, &saved, NULL, &err) == 0 &&
		     hnsw_load(&fixture->config, buffer_span(&saved), fixture->owner_limit, &loaded,
			       &err) == 0;

	if (!loads)
		print_error("%s\n", err.message);
	hnsw_destroy(loaded);
	return loads;
}

static int compare_doubles(const void *a, const void *b)
{
	double first = *(const double *)a, second = *(const double *)b;

	return (first > second) - (first < second);
}

/* The estimates are whole numbers, so that many tie, and none loses a bit to its key. */
static void a_shortlist_keeps_what_sorting_would(void **state)
{
	static double estimates[2000], sorted[2000], room[SHORTLIST_ROOM(100)];
	uint32_t numbers[100];

	for (unsigned run = 0; run < 300; run++) {
		size_t count = random_below(run % 2 ? 2000 : 120), width = 1 + random_below(100);
		struct shortlist list = shortlist_begin(room, width);

		for (size_t i = 0; i < count; i++) {
			const double orders[] = {random_below(1000), random_below(3), (double)i,
						 (double)(count - i), 1};

			estimates[i] = sorted[i] = orders[run % COUNT_OF(orders)] - 1;
		}
		for (size_t at = 0, some; at < count; at += some) {
			some = 1 + random_below(count - at < BLOCK_COLUMNS ? count - at
									   : BLOCK_COLUMNS);
			shortlist_offer(&list, estimates + at, some, at);
		}
		qsort(sorted, count, sizeof(*sorted), compare_doubles);

		size_t kept = shortlist_sorted_numbers(&list, numbers);
		assert_int_equal(kept, count < width ? count : width);
		for (size_t i = 0; i < kept; i++)
			assert_true(estimates[numbers[i]] == sorted[i] &&
				    (i == 0 || numbers[i] != numbers[i - 1]));
	}
}

static double recall_after_single_inserts(uint32_t count, size_t queries)
{
	FIXTURE fixture = create(SPACE_L2, 0, count);

	for (uint32_t first = 0; first < count; first += 1000) {
		fixture_fill_like_embeddings(fixture, first, first + 1000);
		fixture_work(fixture);
	}
	return recall_of(fixture, queries);
}

static void vectors_wait_for_a_round_which_links_them_as_well(void **state)
{
	const uint32_t ends[] = {4000, WAITING, 2 * WAITING - 100, 14000};
	double usual = recall_after_single_inserts(14000, 100);
	FIXTURE fixture = create(SPACE_L2, 0, 14000);

	for (size_t i = 0; i < COUNT_OF(ends); i++) {
		fixture_fill_like_embeddings(fixture, i ? ends[i - 1] : 0, ends[i]);
		assert_int_equal(hnsw_has_bulk_work(fixture->index), i % 2);
		while (hnsw_has_bulk_work(fixture->index))
			must(hnsw_work_in_bulk(fixture->index, &err));
		assert_int_equal(hnsw_backlog(fixture->index) == 0, i % 2);
	}
	must(hnsw_validate(fixture->index, &err));
	assert_at_least(recall_of(fixture, 100), usual - 0.01);
}

static void a_round_goes_on_beside_changes_searches_and_saves(void **state)
{
	for (unsigned bits = 0; bits <= 2; bits += 2) {
		FIXTURE fixture = create(bits ? SPACE_COSINE : SPACE_L2, bits, WAITING + 1500);

		fixture_fill_like_embeddings(fixture, 0, 500);
		fixture_work(fixture);
		fixture_fill_like_embeddings(fixture, 500, 500 + WAITING);
		work_until_linked(fixture, 501);
		for (unsigned step = 0; is_in_round(fixture); step++) {
			for (unsigned i = 0; step < 200 && i < 6; i++)
				change_at_random(fixture);
			must(hnsw_work(fixture->index, &err));
			assert_true(finds_stored(fixture, random_below(fixture->owner_limit)));
			if (step < 100 || step % 16 == 0)
				must(hnsw_validate(fixture->index, &err));
			assert_true(step % 16 || saves_what_loads(fixture));
		}
		fixture_work_and_validate(fixture);
		assert_at_least(recall_of(fixture, 30), 0.95);
	}
}

static void a_graph_saved_in_a_round_is_finished_after_loading(void **state)
{
	double usual = recall_after_single_inserts(5000, 300);
	FIXTURE fixture = create(SPACE_L2, 0, 5000);

	fixture_fill_like_embeddings(fixture, 0, 5000);
	work_until_linked(fixture, 2500);
	fixture_reload(fixture);
	fixture_work_and_validate(fixture);
	assert_at_least(recall_of(fixture, 300), usual - 0.01);
}

static void a_round_may_lose_every_vector(void **state)
{
	for (size_t linked = 1; linked < WAITING / 2; linked += WAITING / 3) {
		FIXTURE fixture = create(SPACE_L2, 0, WAITING);

		fixture_fill_like_embeddings(fixture, 0, WAITING);
		work_until_linked(fixture, linked);
		for (uint32_t owner = 0; owner < WAITING; owner++)
			fixture_remove(fixture, owner);
		fixture_fill_like_embeddings(fixture, 0, 100);
		while (hnsw_backlog(fixture->index))
			must(hnsw_work(fixture->index, &err));
		must(hnsw_validate(fixture->index, &err));
		assert_at_least(recall_of(fixture, 3), 1);
	}
}

/* A queue that moves leaves out its finished positions, which may be the first of a round. */
static void the_queue_may_move_while_a_round_links_its_upper_levels(void **state)
{
	FIXTURE fixture = create(SPACE_L2, 0, 4 * WAITING);
	const struct graph *graph = fixture->index->graph;
	uint32_t end = 0;

	do {
		fixture_work(fixture);
		fixture_fill_like_embeddings(fixture, end, end + 1);
	} while (graph_node(graph, ++end)->level == 0);

	size_t first_position = graph->waiting.taken;
	fixture_fill_like_embeddings(fixture, end, WAITING);
	work_until_linked(fixture, end);
	for (end = WAITING; graph->waiting.base <= first_position; end++)
		fixture_fill_like_embeddings(fixture, end, end + 1);
	fixture_work_and_validate(fixture);
}

static void a_rebuild_or_the_end_of_the_index_cuts_a_round_short(void **state)
{
	FIXTURE fixture = create(SPACE_L2, 0, WAITING);

	fixture_fill_like_embeddings(fixture, 0, WAITING);
	work_until_linked(fixture, WAITING / 3);
	must(fixture_rebuild(fixture, &err));
	assert_int_equal(hnsw_backlog(fixture->index), WAITING);
	work_until_linked(fixture, WAITING / 3);
	must(hnsw_validate(fixture->index, &err));
}

struct shared_state {
	struct fixture *fixture;
	pthread_rwlock_t caller_lock; /* keeps exclusive calls apart from shared ones */
	atomic_bool stop;
	atomic_uint failures;
};

static void *work_on(void *context)
{
	struct shared_state *shared = context;
	struct error err;

	while (!shared->stop) {
		int rc = hnsw_work(shared->fixture->index, &err);

		shared->failures += rc < 0;
		if (rc == 0)
			usleep(200);
	}
	return NULL;
}

static void *search_on(void *context)
{
	struct shared_state *shared = context;

	random_seed(7);
	for (unsigned count = 1; !shared->stop; count++) {
		pthread_rwlock_rdlock(&shared->caller_lock);
		shared->failures +=
			!finds_stored(shared->fixture, random_below(shared->fixture->owner_limit));
		shared->failures += count % 20 == 0 && !saves_what_loads(shared->fixture);
		pthread_rwlock_unlock(&shared->caller_lock);
		usleep(2000);
	}
	return NULL;
}

static void threads_share_a_round(void **state)
{
	FIXTURE fixture = create(SPACE_L2, 4, WAITING + 1500);
	struct shared_state shared = {
		fixture, .caller_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
	pthread_t threads[5];

	fixture_fill_like_embeddings(fixture, 0, WAITING);
	work_until_linked(fixture, 1);
	for (size_t i = 0; i < COUNT_OF(threads); i++)
		assert_int_equal(
			pthread_create(&threads[i], NULL, i ? work_on : search_on, &shared), 0);
	/* The changes keep pace with the round, so that they are spread over it on any machine. */
	for (size_t changes = 0; is_in_round(fixture); usleep(200)) {
		pthread_rwlock_wrlock(&shared.caller_lock);
		for (; changes < fixture->index->graph->linked_count / 4; changes++)
			change_at_random(fixture);
		pthread_rwlock_unlock(&shared.caller_lock);
	}
	shared.stop = true;
	for (size_t i = 0; i < COUNT_OF(threads); i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(shared.failures, 0);
	fixture_work_and_validate(fixture);
	assert_at_least(recall_of(fixture, 30), 0.95);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_shortlist_keeps_what_sorting_would),
		cmocka_unit_test(vectors_wait_for_a_round_which_links_them_as_well),
		cmocka_unit_test(a_round_goes_on_beside_changes_searches_and_saves),
		cmocka_unit_test(a_graph_saved_in_a_round_is_finished_after_loading),
		cmocka_unit_test(a_round_may_lose_every_vector),
		cmocka_unit_test(the_queue_may_move_while_a_round_links_its_upper_levels),
		cmocka_unit_test(a_rebuild_or_the_end_of_the_index_cuts_a_round_short),
		cmocka_unit_test(threads_share_a_round),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, fixture_setup, NULL);
}
