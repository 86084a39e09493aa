/* The kernels, exact distances, and the quantiser's bounds. */
#include "index/codec.h"
#include "index/kernels.h"
#include "tests/unit/index/fixture.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define MOST 65536

static const size_t lengths[] = {1,  2,	 3,   15,  16,	17,  31,  32,  33,   48,
				 64, 80, 100, 128, 144, 208, 384, 784, 1000, MOST};
static const enum space spaces[] = {SPACE_L2, SPACE_IP, SPACE_COSINE};
/* One longer, so that they can be used off their alignment. */
static float a[MOST + 1], b[MOST + 1];
static int8_t x[MOST + 1], y[MOST + 1];

static void compare_with_portable(const struct kernels *set, size_t length)
{
	const struct kernels *plain = &kernels_portable;
	size_t blocks = (length + CODE_BLOCK - 1) / CODE_BLOCK * CODE_BLOCK;

	random_vector(a, length + 1);
	random_vector(b, length);
	assert_true(set->dot(a + 1, b, length) == plain->dot(a + 1, b, length));
	assert_true(set->squared_distance(a + 1, b, length) ==
		    plain->squared_distance(a + 1, b, length));

	struct extremes range = set->extremes(a, length), plain_range = plain->extremes(a, length);
	assert_true(range.low == plain_range.low && range.high == plain_range.high);

	struct code_sums sums = set->quantise(a, length, 15, 0.3, x);
	struct code_sums plain_sums = plain->quantise(a, length, 15, 0.3, y);
	assert_memory_equal(&sums, &plain_sums, sizeof(sums));
	assert_memory_equal(x, y, length);

	for (size_t i = 0; i <= blocks; i++) {
		x[i] = (int8_t)((int)random_below(2 * CODE_MAX + 1) - CODE_MAX);
		y[i] = (int8_t)((int)random_below(2 * CODE_MAX + 1) - CODE_MAX);
	}
	assert_int_equal(set->dot_codes(x + 1, y, blocks), plain->dot_codes(x + 1, y, blocks));
}

static void every_set_gives_the_portable_bits(void **state)
{
	for (const struct kernels *const *set = kernels_built; *set; set++) {
		if (!(*set)->supported()) {
			print_message("# this processor cannot run %s\n", (*set)->name);
			continue;
		}
		for (size_t i = 0; i < COUNT_OF(lengths); i++)
			compare_with_portable(*set, lengths[i]);
		for (int signs = 0; signs < 4; signs++) {
			memset(x, signs & 1 ? CODE_MAX : -CODE_MAX, MOST);
			memset(y, signs & 2 ? CODE_MAX : -CODE_MAX, MOST);
			assert_int_equal((*set)->dot_codes(x, y, MOST), MOST * x[0] * y[0]);
		}
	}
}

static void the_environment_picks_the_set(void **state)
{
	const struct kernels *before = kernels;
	struct error failure;

	for (const struct kernels *const *set = kernels_built; *set; set++) {
		setenv("VECFS_SIMD", (*set)->name, 1);
		assert_int_equal(simd_init(&failure), (*set)->supported() ? 0 : -EINVAL);
		if ((*set)->supported())
			assert_string_equal(simd_name(), (*set)->name);
	}
	setenv("VECFS_SIMD", "abacus", 1);
	assert_int_equal(simd_init(&failure), -EINVAL);
	assert_non_null(strstr(failure.message, "portable"));
	kernels = before;
}

static void distances_have_their_definitions(void **state)
{
	const float p[] = {1, 2, 3}, q[] = {4, 5, 6}, across[] = {3, 0, -1}, zero[3] = {0};
	const float opposite[] = {-2, -4, -6};

	assert_true(distance_exact(SPACE_L2, p, q, 3) == 27);
	assert_true(distance_exact(SPACE_IP, p, q, 3) == -31);
	assert_true(distance_exact(SPACE_COSINE, p, across, 3) == 1);
	assert_true(distance_exact(SPACE_COSINE, p, opposite, 3) == 2);
	assert_true(distance_exact(SPACE_COSINE, p, zero, 3) == 1);
	assert_true(distance_exact(SPACE_COSINE, zero, zero, 3) == 1);
}

static void a_common_offset_costs_no_accuracy(void **state)
{
	for (size_t i = 0; i < 100; i++) {
		a[i] = 1e6F + (float)i;
		b[i] = a[i] + 0.25F;
	}
	assert_true(distance_exact(SPACE_L2, a, b, 100) == 6.25);

	const float p[] = {1e4F, 1e4F}, q[] = {1e4F + 1, 1e4F - 1};
	assert_true(fabs(distance_exact(SPACE_COSINE, p, q, 2) / 0.5e-8 - 1) < 1e-6);
}

enum {
	KINDS = 10
};

static void strange_vector(float *vector, size_t length, unsigned kind)
{
	for (size_t i = 0; i < length; i++) {
		float noise = random_normal();
		const float values[KINDS] = {
			noise,
			0,
			noise * 1e-42F,
			copysignf(FLT_MAX, noise),
			FLT_MAX,
			1e6F + noise,
			i ? noise : 1e5F,
			(float)(i == length / 2),
			0.1F,
			ldexpf(noise, (int)random_below(240) - 120),
		};
		vector[i] = values[kind];
	}
}

static void check_pair(enum space space, size_t length)
{
	static double rows[2][MOST / 2 + 8];
	double distance = distance_unrounded(space, a, b, length);
	struct codec codec;

	assert_true(isfinite(distance_exact(space, a, b, length)));
	assert_true(space == SPACE_IP || distance >= 0);

	codec_init(&codec, space, length, false);
	codec_encode(&codec, a, rows[0]);
	codec_encode(&codec, b, rows[1]);
	double estimate = codec_estimate(&codec, rows[0], rows[1]);
	struct bounds bounds = codec_bounds(&codec, rows[0], rows[1], estimate);
	assert_true(isfinite(bounds.low) && isfinite(bounds.high));
	if (distance < bounds.low || distance > bounds.high)
		fail_msg("space %d, length %zu: %.17g is outside %.17g to %.17g", space, length,
			 distance, bounds.low, bounds.high);
}

static void bounds_hold_and_nothing_overflows(void **state)
{
	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		size_t length = lengths[i];

		for (unsigned kinds = 0; kinds < KINDS * KINDS; kinds += length == MOST ? 11 : 1) {
			strange_vector(a, length, kinds / KINDS);
			strange_vector(b, length, kinds % KINDS);
			for (size_t s = 0; s < COUNT_OF(spaces); s++)
				check_pair(spaces[s], length);
			memcpy(b, a, length * sizeof(*a));
			for (size_t s = 0; s < COUNT_OF(spaces); s++)
				check_pair(spaces[s], length);
			assert_true(distance_exact(SPACE_COSINE, a, a, length) ==
				    (kernels->dot(a, a, length) == 0));
		}
	}
}

/* Enough to show that a set of kernels carries a whole index, even under emulation. */
static void a_small_graph_has_good_recall(void **state)
{
	for (size_t s = 0; s < COUNT_OF(spaces); s++) {
		FIXTURE fixture =
			fixture_create_with((struct hnsw_config){spaces[s], 20, 8, 40}, 2500);

		fixture_fill(fixture, 0, 2500);
		fixture_settle(fixture);
		assert_at_least(fixture_random_recall(fixture, 30), 0.95);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_set_gives_the_portable_bits),
		cmocka_unit_test(the_environment_picks_the_set),
		cmocka_unit_test(distances_have_their_definitions),
		cmocka_unit_test(a_common_offset_costs_no_accuracy),
		cmocka_unit_test(bounds_hold_and_nothing_overflows),
		cmocka_unit_test(a_small_graph_has_good_recall),
	};

	random_seed(1);
	return cmocka_run_group_tests(tests, fixture_setup, NULL);
}
