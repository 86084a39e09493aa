/* The kernels, exact distances, and the quantiser's bounds. */
#include "index/codes/estimator.h"
#include "index/codes/kernels.h"
#include "index/codes/rotated.h"
#include "tests/unit/index/fixture.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define MOST 65536
#define MOST_COLUMNS ((size_t)6 * TILE_COLUMNS)

static const size_t lengths[] = {1,  2,	  3,   15,  16,	 17,  31,  32,	 33,	48,  64,
				 80, 100, 128, 144, 208, 384, 784, 1000, 16384, MOST};
static const enum space spaces[] = {SPACE_L2, SPACE_IP, SPACE_COSINE};
/* One longer, so that they can be used off their alignment. */
static float a[MOST + 1], b[MOST + 1];
static uint8_t components[2][MOST], planes[2][MOST + 1];
static int8_t unpacked[MOST];

static void check_floats(const struct kernels *set, size_t length)
{
	const struct kernels *plain = &kernels_portable;

	random_vector(a, length + 1);
	random_vector(b, length);
	assert_true(set->dot(a + 1, b, length) == plain->dot(a + 1, b, length));
	assert_true(set->squared_length(a + 1, length) == plain->dot(a + 1, a + 1, length));
	assert_true(set->squared_distance(a + 1, b, length) ==
		    plain->squared_distance(a + 1, b, length));

	struct extremes range = set->extremes(a, length), plain_range = plain->extremes(a, length);
	assert_true(range.low == plain_range.low && range.high == plain_range.high);

	assert_int_equal(set->quantise(a, length, 15, -127.3, components[0]),
			 plain->quantise(a, length, 15, -127.3, components[1]));
	assert_memory_equal(components[0], components[1], length);
}

/* Takes codes[0] through packing and unpacking, and multiplies it by codes[1]. */
static void check_codes(const struct kernels *set, size_t size)
{
	uint8_t *high = planes[0] + 1, *low = high + size;
	struct nibble_sums sums = set->pack(components[0], size, high, low);
	struct nibble_sums plain =
		kernels_portable.pack(components[0], size, planes[1], planes[1] + size);
	int32_t dots[2], expected[2] = {0};

	assert_memory_equal(&sums, &plain, sizeof(sums));
	assert_memory_equal(high, planes[1], 2 * size);
	set->unpack(high, low, size, unpacked);
	for (size_t i = 0; i < 2 * size; i++) {
		assert_int_equal(unpacked[i] + COMPONENT_CENTRE, components[0][i]);
		expected[0] += unpacked[i] * (components[1][i] % 16);
		expected[1] += unpacked[i] * (components[1][i] / 16);
	}
	set->pack(components[1], size, high, low);
	set->dot_planes(unpacked, &(struct planes){high, size, size, (uint32_t[]){1, 0}, 2, 0},
			dots);
	assert_memory_equal(dots, expected, sizeof(dots));
	set->dot_planes(unpacked, &(struct planes){high, size, size, (uint32_t[]){0}, 1, 0}, dots);
	assert_true(dots[0] == expected[1] && dots[1] == expected[1]);
}

/* Adds the numbers from -50 to 50 in a scrambled order, up to `most` at a time. */
static void check_keys(const struct kernels *set, size_t most)
{
	enum {
		COUNT = 101
	};
	double memory[COUNT + 2 * (KEY_PADDING + KEY_BLOCK)] = {0}, *keys = memory + KEY_PADDING;

	for (size_t i = 0; i < KEY_PADDING; i++) {
		memory[i] = -INFINITY;
		keys[i] = INFINITY;
	}
	for (size_t count = 0; count < COUNT;) {
		double added[KEY_BLOCK] = {INFINITY, INFINITY, INFINITY, INFINITY};
		size_t before = count;

		for (size_t left = 1 + random_below(most); left && count < COUNT; left--, count++) {
			double key = (double)((count + 9) * 37 % COUNT) - 50;
			size_t at = count - before;

			for (; at > 0 && added[at - 1] > key; at--)
				added[at] = added[at - 1];
			added[at] = key;
		}
		assert_true(keys[set->merge_keys(keys, before, added)] == added[0]);
		for (size_t i = 0; i < KEY_PADDING; i++)
			assert_true(keys[count + i] == INFINITY);
	}
	for (size_t i = 0; i < COUNT; i++)
		assert_true(keys[i] == (double)i - 50);
}

/* Any count of codes gets what each gets alone, however far the prefetching goes. */
static void check_groups(const struct kernels *set, size_t size)
{
	enum {
		CODES = 3 * PREFETCH_DISTANCE
	};
	static double memory[CODES * 64];
	const struct own_numbers own = {0.3, 0.011, -7.1, 1.9};
	size_t stride = sizeof(struct code_header) + size;
	uint32_t slots[CODES];
	int32_t dots[CODES], dot;
	double estimates[CODES], estimate;

	for (size_t i = 0; i < CODES; i++) {
		char *code = (char *)memory + i * stride;

		*(struct code_header *)code =
			(struct code_header){random_normal() / 3.0, random_normal(),
					     random_normal(), 0, (int32_t)random_below(9999)};
		for (size_t at = 0; at < size; at++)
			code_half_plane(code)[at] = (uint8_t)random_bits();
		slots[i] = (uint32_t)random_below(CODES);
	}
	for (size_t count = 0; count <= CODES; count++) {
		struct planes all = {code_half_plane((char *)memory), stride, size, slots, count,
				     random_below(CODES + 1)};

		set->dot_planes(unpacked, &all, dots);
		set->finish_estimates(&own, count % 3 == 0, &all, dots, estimates);
		for (size_t i = 0; i < count; i++) {
			struct planes one = {all.first, stride, size, slots + i, .count = 1};

			kernels_portable.dot_planes(unpacked, &one, &dot);
			kernels_portable.finish_estimates(&own, count % 3 == 0, &one, &dot,
							  &estimate);
			assert_true(dots[i] == dot && estimates[i] == estimate);
		}
	}
}

/* The field of a small code at this place, by the layout that kernels.h describes. */
static uint8_t field_at(const uint8_t *plane, unsigned bits, size_t place)
{
	size_t run = place / PLANE_BLOCK, runs_per_block = 8 / bits;
	uint8_t byte = plane[run / runs_per_block * PLANE_BLOCK + place % PLANE_BLOCK];

	return byte >> run % runs_per_block * bits & ((1U << bits) - 1);
}

/* With a `corner` of -127 or 127, every product is as large as it can be. */
static void check_fields(const struct kernels *set, size_t size, unsigned bits, int corner)
{
	const uint32_t slots[] = {2, 0, 1, 1, 0, 2, 2, 1, 0};
	uint8_t *first = planes[0] + 1;
	size_t width = size * 8 / bits;
	int32_t expected[3] = {0}, dots[COUNT_OF(slots)], sum = 0;

	for (size_t i = 0; i < 3 * size; i++)
		first[i] = corner ? UINT8_MAX : (uint8_t)random_bits();
	for (size_t i = 0; i < width; i++) {
		unpacked[i] = (int8_t)(corner ? corner : (int)random_below(255) - 127);
		for (size_t slot = 0; slot < COUNT_OF(expected); slot++)
			expected[slot] += unpacked[i] * field_at(first + slot * size, bits, i);
		components[1][i] = field_at(first, bits, i);
		sum += components[1][i];
	}
	for (size_t count = 1; count <= COUNT_OF(slots); count++) {
		set->dot_fields(unpacked, &(struct planes){first, size, size, slots, count, count},
				bits, dots);
		for (size_t i = 0; i < count; i++)
			assert_int_equal(dots[i], expected[slots[i]]);
	}
	assert_int_equal(set->unpack_fields(first, size, bits, components[0]), sum);
	assert_memory_equal(components[0], components[1], width);
	set->unpack_nibbles(first, size, components[0]);
	for (size_t i = 0; i < size; i++)
		assert_int_equal(components[0][size + i] << 4 | components[0][i], first[i]);
}

static void check_tile(const struct kernels *set, size_t columns, size_t length, bool is_corner)
{
	enum {
		ROWS = 2 * TILE_ROWS,
		STRIDE = MOST_COLUMNS + 3
	};
	const uint8_t *rows[ROWS];
	int32_t dots[ROWS][STRIDE] = {0};

	for (size_t i = 0; i < 2 * length * (columns + TILE_ROWS); i++)
		components[i % 2][i / 2] = is_corner ? 15 : (uint8_t)random_below(16);
	for (size_t i = 0; i < ROWS; i++)
		rows[i] = components[0] + (ROWS - i) * length;
	set->dot_tile(&(struct tile){rows, ROWS, components[1], columns, length}, dots[0], STRIDE);
	for (size_t at = 0; at < (size_t)ROWS * STRIDE; at++) {
		size_t row = at / STRIDE, column = at % STRIDE;
		int32_t expected = 0;

		for (size_t i = 0; column < columns && i < length; i++)
			expected += rows[row][i] * components[1][column * length + i];
		assert_int_equal(dots[row][column], expected);
	}
}

static void check_tile_row(const struct kernels *set, size_t count)
{
	double numbers[4][256], estimates[2][256];
	struct tile_numbers columns = {numbers[0], numbers[1], numbers[2], numbers[3]};
	uint8_t places[256];
	int32_t dots[256];

	for (size_t i = 0; i < COUNT_OF(dots); i++) {
		for (size_t j = 0; j < COUNT_OF(numbers); j++)
			numbers[j][i] = random_normal() / 3.0;
		dots[i] = (int32_t)random_below(100000);
	}
	set->finish_tile_row(-0.3, 0.07, 811, 1.9, &columns, dots, count, estimates[0]);
	kernels_portable.finish_tile_row(-0.3, 0.07, 811, 1.9, &columns, dots, count, estimates[1]);
	assert_memory_equal(estimates[0], estimates[1], count * sizeof(double));

	const double limits[] = {-INFINITY, numbers[0][count / 2], INFINITY};
	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		size_t found = set->find_below(numbers[0], count, limits[i], places), expected = 0;

		for (size_t place = 0; place < count; place++)
			if (numbers[0][place] < limits[i])
				assert_int_equal(places[expected++], place);
		assert_int_equal(found, expected);
		assert_int_equal(set->count_below(numbers[0], count, limits[i]), expected);
	}
	for (size_t i = 0; i < count; i++)
		places[i] = (uint8_t)random_below(16);
	set->add_row(estimates[0], places, count, -0.3, 0.07);
	kernels_portable.add_row(estimates[1], places, count, -0.3, 0.07);
	assert_memory_equal(estimates[0], estimates[1], count * sizeof(double));
}

static void check_partition(const struct kernels *set, size_t count)
{
	static double given[MAX_PARTITIONED + 1], keys[MAX_PARTITIONED + 1];

	for (size_t i = 0; i <= count; i++)
		keys[i] = given[i] = random_normal();

	double pivot = given[random_below(count + 1)];
	size_t front = set->partition(keys, count, pivot), lesser = 0, greater = front;

	for (size_t i = 0; i < count; i++)
		assert_true(keys[given[i] <= pivot ? lesser++ : greater++] == given[i]);
	assert_int_equal(lesser, front);
	assert_true(keys[count] == given[count]);
}

static void check_rotation(const struct kernels *set, size_t width)
{
	float *out = b + width;

	random_vector(a, width);
	memcpy(b, a, width * sizeof(*a));
	for (unsigned round = 0; round < 2; round++) {
		set->flip_signs(a, width, round);
		kernels_portable.flip_signs(b, width, round);
		assert_memory_equal(a, b, width * sizeof(*a));
	}
	set->butterflies(a, width / 2, out);
	for (size_t i = 0; i < width / 2; i++)
		assert_true(out[2 * i] == a[i] + a[width / 2 + i] &&
			    out[2 * i + 1] == a[i] - a[width / 2 + i]);
}

static void check_small_codes_and_tiles(const struct kernels *set)
{
	for (unsigned bits = 1; bits <= 4; bits *= 2) {
		for (size_t size = PLANE_BLOCK; size <= 400; size += PLANE_BLOCK)
			check_fields(set, size, bits, 0);
		for (int corner = -127; corner <= 127; corner += 127)
			check_fields(set, ROTATED_MAX_DIMENSION * bits / 8, bits, corner);
	}
	for (size_t length = TILE_BLOCK; length <= 800; length += TILE_BLOCK) {
		for (size_t columns = TILE_COLUMNS; columns <= MOST_COLUMNS;
		     columns += TILE_COLUMNS)
			check_tile(set, columns, length, false);
		check_rotation(set, length);
	}
	check_tile(set, (size_t)3 * TILE_COLUMNS, 2048, true);
	check_rotation(set, ROTATED_MAX_DIMENSION);
	for (size_t count = 1; count <= 256; count += count < 20 ? 1 : 59)
		check_tile_row(set, count);
	for (size_t count = 0; count <= MAX_PARTITIONED; count += count < 128 ? 1 : 128)
		check_partition(set, count);
}

static void every_set_gives_the_portable_bits(void **state)
{
	for (const struct kernels *const *set = kernels_built; *set; set++) {
		if (!(*set)->supported()) {
			print_message("# this processor cannot run %s\n", (*set)->name);
			continue;
		}
		for (size_t i = 0; i < COUNT_OF(lengths); i++)
			check_floats(*set, lengths[i]);
		for (size_t size = PLANE_BLOCK; size <= 400; size += PLANE_BLOCK) {
			for (size_t i = 0; i < 4 * size; i++)
				components[i % 2][i / 2] = (uint8_t)random_below(COMPONENT_MAX + 1);
			check_codes(*set, size);
			check_groups(*set, size);
		}
		for (int corner = 0; corner < 4; corner++) {
			memset(components[0], corner & 1 ? COMPONENT_MAX : 0, MOST);
			memset(components[1], corner & 2 ? COMPONENT_MAX : 0, MOST);
			check_codes(*set, MOST / 2);
		}
		for (size_t most = 1; most <= KEY_BLOCK; most++)
			check_keys(*set, most);
		check_small_codes_and_tiles(*set);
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

static void check_pair(enum space space, size_t length, unsigned bits)
{
	static double codes[2][MOST / 2 + 8];
	double distance = distance_unrounded(space, a, b, length);
	struct quantizer quantizer;
	struct estimator estimator;

	assert_true(isfinite(distance_exact(space, a, b, length)));
	assert_true(space == SPACE_IP || distance >= 0);

	quantizer_init(&quantizer, space, length, CODE_ROTATED, bits);
	struct vector_code own = quantizer_code_in(&quantizer, (char *)codes[0]),
			   other = quantizer_code_in(&quantizer, (char *)codes[1]);
	quantizer_encode(&quantizer, a, own);
	quantizer_encode(&quantizer, b, other);
	estimator_init_query(&estimator, &quantizer, other, own, a);

	for (enum precision precision = 0; precision < PRECISION_COUNT; precision++) {
		double estimate;

		estimator_prefetch_and_estimate(&estimator, precision, &(uint32_t){0}, 1,
						&estimate);
		struct distance_bounds bounds =
			estimator_bounds(&estimator, precision, 0, estimate);
		assert_true(isfinite(bounds.low) && isfinite(bounds.high));
		if (distance < bounds.low || distance > bounds.high)
			fail_msg(
				"space %d, length %zu, %u bits, precision %d: %.17g is outside %.17g to %.17g",
				space, length, bits, precision, distance, bounds.low, bounds.high);
	}
}

static void check_pair_in_all_codes(size_t length)
{
	bool may_be_small = length >= ROTATED_MIN_DIMENSION && length <= ROTATED_MAX_DIMENSION;

	for (size_t s = 0; s < COUNT_OF(spaces); s++)
		for (unsigned bits = may_be_small ? 1 : 8; bits <= 8; bits *= 2)
			check_pair(spaces[s], length, bits);
}

static void bounds_hold_and_nothing_overflows(void **state)
{
	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		size_t length = lengths[i];

		for (unsigned kinds = 0; kinds<KINDS * KINDS; kinds += length> 1000 ? 11 : 1) {
			strange_vector(a, length, kinds / KINDS);
			strange_vector(b, length, kinds % KINDS);
			check_pair_in_all_codes(length);
			memcpy(b, a, length * sizeof(*a));
			check_pair_in_all_codes(length);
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
			fixture_create_with((struct hnsw_config){spaces[s], 100, 8, 40, 0}, 2500);

		fixture_fill(fixture, 0, 2500);
		fixture_work_and_validate(fixture);
		assert_at_least(fixture_random_recall(fixture, 30), 0.8);
	}
}

static void small_codes_and_a_round_have_good_recall(void **state)
{
	FIXTURE fixture = fixture_create_with((struct hnsw_config){SPACE_L2, 100, 8, 20, 2}, 4200);

	fixture_fill(fixture, 0, 4200);
	fixture_work_and_validate(fixture);
	assert_at_least(fixture_random_recall(fixture, 10), 0.8);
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
		cmocka_unit_test(small_codes_and_a_round_have_good_recall),
	};

	random_seed(1);
	return cmocka_run_group_tests(tests, fixture_setup, NULL);
}
