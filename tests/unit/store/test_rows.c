#include "store/local/cache/rows.h"
#include "tests/unit/random.h"
#include "tests/unit/testing.h"

#define VERSIONS 20000

static void rows_agree_with_a_plain_array_through_churn(void **state)
{
	static uint32_t row_of[VERSIONS + 1];
	CLEANUP(rows_finish) struct rows rows = {0};
	uint32_t live = 0;
	uint32_t peak = 0;
	struct error err;

	for (uint64_t version = 1; version <= VERSIONS; version++) {
		uint64_t other = 1 + random_below(version);
		bool other_lives = other < version && row_of[other] != NO_ROW;

		if (other_lives && version % 3 == 0) {
			rows_relabel(&rows, row_of[other], version);
			row_of[version] = row_of[other];
			row_of[other] = NO_ROW;
			continue;
		}
		if (other_lives) {
			rows_remove(&rows, row_of[other]);
			row_of[other] = NO_ROW;
			live--;
		}
		assert_int_equal(rows_add(&rows, version, true, &row_of[version], &err), 0);
		assert_int_equal(rows_fill(&rows, row_of[version], 1,
					   span_of(version % 2 ? "id" : "an id too long for a row"),
					   &err),
				 0);
		peak = ++live > peak ? live : peak;
	}
	for (uint64_t version = 1; version <= VERSIONS; version++)
		assert_int_equal(rows_lookup(&rows, version), row_of[version]);
	assert_int_equal(rows.filled_count, live);
	assert_int_equal(rows.count, peak);
	for (uint32_t row = 0; row < rows.count; row++)
		assert_true(!row_is_filled(&rows, row) ||
			    span_equal(row_id(&rows, row), span_of("id")) ||
			    span_equal(row_id(&rows, row), span_of("an id too long for a row")));
}

static void rows_that_a_claim_skips_are_reused_only_when_allowed(void **state)
{
	CLEANUP(rows_finish) struct rows rows = {0};
	struct error err;
	uint32_t row;

	assert_int_equal(rows_claim(&rows, 500, 9, &err), 0);
	assert_int_equal(rows_add(&rows, 10, false, &row, &err), 0);
	assert_int_equal(row, 501);
	assert_int_equal(rows_add(&rows, 11, true, &row, &err), 0);
	assert_true(row < 500);
	assert_int_equal(rows_lookup(&rows, 9), 500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_agree_with_a_plain_array_through_churn),
		cmocka_unit_test(rows_that_a_claim_skips_are_reused_only_when_allowed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
