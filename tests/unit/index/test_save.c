/* Saving and loading the graph. */
#include "index/hnsw/format.h"
#include "tests/unit/index/fixture.h"

#include <endian.h>

#define SAVED CLEANUP(buffer_finish) struct buffer

/* The search is so narrow that any change to the graph would show. */
static void record_answers(struct fixture *fixture, struct buffer *answers)
{
	float vector[100] = {0};
	struct hnsw_query query = query_for(vector, 10);
	struct hnsw_hit hits[10];

	random_seed(3);
	for (size_t i = 0; i < 300; i++) {
		random_vector(vector, fixture->config.dimension);
		query.ef = 10 + i % 20;
		buffer_add(answers, hits, fixture_search(fixture, &query, hits) * sizeof(*hits));
	}
}

static void a_loaded_index_answers_the_same(void **state)
{
	for (enum space space = SPACE_L2; space <= SPACE_COSINE; space++) {
		FIXTURE fixture =
			fixture_create_with((struct hnsw_config){space, 100, 6, 30, 0}, 3000);
		SAVED before = {0};
		SAVED after = {0};

		fixture_fill(fixture, 0, 3000);
		fixture_work_and_validate(fixture);
		for (uint32_t owner = 0; owner < 3000; owner += 7) {
			fixture_remove(fixture, owner);
			if (owner % 2)
				fixture_add(fixture, owner, fixture->vectors[owner - 1], 1);
			if (owner % 5 == 0)
				fixture_fill(fixture, owner, owner + 1);
			fixture_work(fixture);
		}
		record_answers(fixture, &before);
		fixture_reload(fixture);
		assert_int_equal(hnsw_backlog(fixture->index), 0);
		record_answers(fixture, &after);
		assert_true(span_equal(buffer_span(&before), buffer_span(&after)));
	}
}

/* Doubling changes every value and no comparison, so only a trace of the values could differ. */
static void the_bytes_say_nothing_of_the_values(void **state)
{
	FIXTURE plain = fixture_create(SPACE_L2, 40, 1500);
	FIXTURE doubled = fixture_create(SPACE_L2, 40, 1500);
	SAVED first = {0};
	SAVED second = {0};
	float vector[40];

	fixture_fill(plain, 0, 1500);
	for (uint32_t owner = 0; owner < 1500; owner++) {
		for (size_t i = 0; i < COUNT_OF(vector); i++)
			vector[i] = 2 * plain->vectors[owner][i];
		fixture_add(doubled, owner, vector, 1);
	}
	fixture_work_and_validate(plain);
	fixture_work_and_validate(doubled);
	must(hnsw_save(plain->index, &first, NULL, &err));
	must(hnsw_save(doubled->index, &second, NULL, &err));
	assert_true(span_equal(buffer_span(&first), buffer_span(&second)));
}

static void a_stale_graph_catches_up(void **state)
{
	FIXTURE fixture = fixture_create(SPACE_L2, 24, 5000);
	SAVED saved = {0};
	float parts[2 * 24];

	fixture_fill(fixture, 0, 4000);
	fixture_work_and_validate(fixture);
	fixture_fill(fixture, 3900, 4100);
	must(hnsw_save(fixture->index, &saved, NULL, &err));
	fixture_fill(fixture, 4100, 5000);
	for (uint32_t owner = 0; owner < 4100; owner += 3) {
		random_vector(parts, COUNT_OF(parts));
		fixture_record(fixture, owner, owner % 4 ? NULL : parts, owner % 4 ? 0 : 2);
	}
	fixture_load(fixture, buffer_span(&saved));
	assert_at_least(fixture_random_recall(fixture, 20), 1);
	fixture_work_and_validate(fixture);
	assert_at_least(fixture_random_recall(fixture, 100), 0.98);
}

static int try_load(const struct hnsw_config *config, struct span saved, size_t owner_limit)
{
	struct hnsw *index = NULL;
	struct error failure;
	int rc = hnsw_load(config, saved, owner_limit, &index, &failure);

	if (rc == 0) {
		assert_in_range(hnsw_memory(index), 1, 1 << 20);
		hnsw_load_end(index);
		while (hnsw_backlog(index))
			must(hnsw_work(index, &err));
		must(hnsw_validate(index, &err));
	}
	hnsw_destroy(index);
	return rc;
}

static void set_word(struct buffer *saved, size_t offset, uint32_t word)
{
	word = htole32(word);
	memcpy(saved->data + offset, &word, sizeof(word));
}

static void damage_is_refused(void **state)
{
	FIXTURE fixture = fixture_create_with((struct hnsw_config){SPACE_L2, 4, 3, 20, 0}, 40);
	const uint32_t words[] = {0, 1, 17, 41, 1 << 30, UINT32_MAX};
	struct hnsw_config other = {SPACE_IP, 4, 3, 20, 0};
	SAVED saved = {0};
	SAVED copy = {0};

	fixture_fill(fixture, 0, 35);
	fixture_work_and_validate(fixture);
	fixture_fill(fixture, 30, 40);
	must(hnsw_save(fixture->index, &saved, NULL, &err));
	assert_int_equal(try_load(&fixture->config, buffer_span(&saved), 40), 0);
	assert_int_equal(try_load(&fixture->config, buffer_span(&saved), 39), -EINVAL);
	assert_int_equal(try_load(&other, buffer_span(&saved), 40), -EINVAL);

	for (size_t at = 0; at < saved.size; at++) {
		assert_int_equal(try_load(&fixture->config, (struct span){saved.data, at}, 40),
				 -EINVAL);
		buffer_set(&copy, buffer_span(&saved));
		copy.data[at] ^= 4;
		assert_int_equal(try_load(&fixture->config, buffer_span(&copy), 40), -EINVAL);
	}
	/* Under a right checksum, a changed word either is refused or leaves a sound graph. */
	for (size_t i = 0; i < saved.size / 4 * COUNT_OF(words); i++) {
		buffer_set(&copy, buffer_span(&saved));
		set_word(&copy, i / COUNT_OF(words) * 4, words[i % COUNT_OF(words)]);
		set_word(&copy, copy.size - 4, graph_checksum(copy.data, copy.size - 4));
		int rc = try_load(&fixture->config, buffer_span(&copy), 40);
		assert_true(rc == 0 || rc == -EINVAL);
	}
}

struct pieces {
	struct buffer joined;
	size_t count, most;
};

static int take_piece(void *context, struct buffer *piece, struct error *err)
{
	struct pieces *pieces = context;

	if (pieces->count++ == pieces->most)
		return error_set(err, ENOSPC, "the disk is full");
	buffer_add_span(&pieces->joined, buffer_span(piece));
	buffer_truncate(piece, 0);
	return 0;
}

static void a_large_graph_is_saved_in_pieces(void **state)
{
	enum {
		COUNT = 600000
	};
	FIXTURE fixture = fixture_create_with((struct hnsw_config){SPACE_L2, 2, 2, 16, 0}, 100);
	struct pieces pieces = {.most = SIZE_MAX};
	struct spill spill = {take_piece, &pieces};
	struct error failure;
	SAVED whole = {0};
	SAVED rest = {0};

	fixture_fill(fixture, 0, 100);
	fixture_work(fixture);
	for (uint32_t owner = 100; owner < COUNT; owner++)
		must(hnsw_add(fixture->index, owner, fixture->vectors[owner % 100], 1, &err));
	buffer_add_text(&whole, "before");
	buffer_add_text(&rest, "before");
	must(hnsw_save(fixture->index, &whole, NULL, &err));
	must(hnsw_save(fixture->index, &rest, &spill, &err));
	assert_in_range(pieces.count, 1, SIZE_MAX);
	buffer_add_span(&pieces.joined, buffer_span(&rest));
	assert_true(span_equal(buffer_span(&pieces.joined), buffer_span(&whole)));
	buffer_finish(&pieces.joined);

	pieces = (struct pieces){.most = 0};
	assert_int_equal(hnsw_save(fixture->index, &rest, &spill, &failure), -ENOSPC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_loaded_index_answers_the_same),
		cmocka_unit_test(the_bytes_say_nothing_of_the_values),
		cmocka_unit_test(a_stale_graph_catches_up),
		cmocka_unit_test(a_large_graph_is_saved_in_pieces),
		cmocka_unit_test(damage_is_refused),
	};

	return cmocka_run_group_tests(tests, fixture_setup, NULL);
}
