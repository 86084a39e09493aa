/* Recall on awkward data that is wide enough for small codes and for linking in bulk. */
#include "tests/unit/index/fixture.h"

#include <math.h>

#define COUNT 10000
#define QUERIES 60
#define DIMENSION 128
/* Like an embedding, a vector varies in fewer directions than it has values. */
#define DIRECTIONS 16
#define CLUSTERS 40

struct shape {
	enum space space;
	/* Changes a vector; `when` runs from 0 for the first record to 1 for the last. */
	void (*bend)(float *vector, float when);
	bool keeps_one_bit;
};

static float directions[DIRECTIONS][DIMENSION], centres[CLUSTERS][DIMENSION];

static void scale_and_shift(float *vector, float factor, const float *by, float times)
{
	for (size_t i = 0; i < DIMENSION; i++)
		vector[i] = vector[i] * factor + by[i] * times;
}

static void leave_alone(float *vector, float when)
{
}

static void make_gaussian(float *vector, float when)
{
	random_vector(vector, DIMENSION);
}

static void offset_alike(float *vector, float when)
{
	for (size_t i = 0; i < DIMENSION; i++)
		vector[i] += 10000;
}

static void offset_apart(float *vector, float when)
{
	scale_and_shift(vector, 1, centres[0], 1000);
}

static void offset_some(float *vector, float when)
{
	scale_and_shift(vector, 1, centres[0], 8);
}

static void offset_a_little(float *vector, float when)
{
	scale_and_shift(vector, 1, centres[0], 2);
}

static void dominate(float *vector, float when)
{
	vector[3] *= 1000;
}

static void dominate_a_little(float *vector, float when)
{
	vector[3] *= 30;
}

static void drift(float *vector, float when)
{
	if (when > 0.1F)
		scale_and_shift(vector, 5, centres[0], 300 * when);
}

static void cluster_tightly(float *vector, float when)
{
	scale_and_shift(vector, 0.02F, centres[random_below(CLUSTERS)], 1);
}

static void cluster_loosely(float *vector, float when)
{
	scale_and_shift(vector, 0.25F, centres[random_below(CLUSTERS)], 1);
}

static void sort_by_cluster(float *vector, float when)
{
	scale_and_shift(vector, 0.5F, centres[(size_t)(when * CLUSTERS)], 1);
}

static void vary_norm(float *vector, float when)
{
	scale_and_shift(vector, expf(2 * random_normal()), centres[0], 0);
}

static void enlarge(float *vector, float when)
{
	scale_and_shift(vector, 3e37F, centres[0], 0);
}

static void make_denormal(float *vector, float when)
{
	scale_and_shift(vector, 1e-41F, centres[0], 0);
}

static void draw(const struct shape *shape, float when, float *vector)
{
	memset(vector, 0, DIMENSION * sizeof(*vector));
	for (size_t i = 0; i < DIRECTIONS; i++)
		scale_and_shift(vector, 1, directions[i], random_normal() / sqrtf(DIRECTIONS));
	shape->bend(vector, when);
}

static double recall_with(const struct shape *shape, unsigned bits, unsigned *kept_bits)
{
	FIXTURE fixture = fixture_create_with(
		(struct hnsw_config){shape->space, DIMENSION, 16, 100, bits}, COUNT);
	float vector[DIMENSION] = {0};
	struct hnsw_query query = query_for(vector, 10);
	double recall = 0;

	random_vector(directions[0], sizeof(directions) / sizeof(float));
	random_vector(centres[0], sizeof(centres) / sizeof(float));
	for (uint32_t owner = 0; owner < COUNT; owner++) {
		draw(shape, (float)owner / COUNT, vector);
		fixture_add(fixture, owner, vector, 1);
	}
	fixture_work_and_validate(fixture);
	*kept_bits = hnsw_code_bits(fixture->index);
	fixture->fetches = 0;
	for (int i = 0; i < QUERIES; i++) {
		draw(shape, (float)i / QUERIES, vector);
		recall += fixture_recall(fixture, &query) / QUERIES;
	}
	print_message("# %u bits became %u: recall %.3f, %zu fetches a query\n", bits ? bits : 8,
		      *kept_bits, recall, fixture->fetches / QUERIES);
	query.exact = true;
	assert_exact(fixture, &query);
	return recall;
}

static void recall_holds(void **state)
{
	const struct shape *shape = *state;
	unsigned of_one, of_four, of_eight;

	assert_at_least(recall_with(shape, 1, &of_one), 0.98);
	assert_true(of_one == 1 || !shape->keeps_one_bit);
	if (of_one < 32)
		assert_at_least(recall_with(shape, 4, &of_four), 0.98);
	/* Otherwise the index has tried 8 bits by itself. */
	if (of_one == 1)
		assert_at_least(recall_with(shape, 0, &of_eight), 0.98);
}

static void draw_with_noise(float *vector)
{
	float noise[DIMENSION];

	draw(&(struct shape){.bend = leave_alone}, 0, vector);
	random_vector(noise, DIMENSION);
	scale_and_shift(vector, 1, noise, 0.075F);
}

/* The queries lie between the clusters, so a search has to go from one to another. */
static void a_round_leaves_tight_clusters_their_ways_out(void **state)
{
	enum {
		MANY = 100,
		EACH = 150,
		ALL = MANY * EACH
	};
	FIXTURE fixture = fixture_create(SPACE_L2, DIMENSION, ALL);
	static float middles[MANY][DIMENSION];
	float vector[DIMENSION] = {0};
	struct hnsw_query query = query_for(vector, 10);
	double recall = 0;

	random_vector(directions[0], sizeof(directions) / sizeof(float));
	for (size_t i = 0; i < MANY; i++)
		draw_with_noise(middles[i]);
	for (uint32_t owner = 0; owner < ALL; owner++) {
		draw_with_noise(vector);
		scale_and_shift(vector, 1.0F / 3, middles[owner % MANY], 1);
		fixture_add(fixture, owner, vector, 1);
	}
	fixture_work_and_validate(fixture);
	for (int i = 0; i < 200; i++) {
		draw_with_noise(vector);
		recall += fixture_recall(fixture, &query) / 200;
	}
	print_message("# recall %.3f\n", recall);
	assert_at_least(recall, 0.97);
}

#define PICTURE_SIDE ((size_t)28)

/* Like a small photograph of one thing: a patch of nearly one shade, on a background of zeros. */
static void draw_picture(float *pixels, float grain)
{
	float width = 9 + random_normal(), height = 9 + random_normal();
	float middle = (float)PICTURE_SIDE / 2, shade = 0.7F + 0.05F * random_normal();

	for (size_t y = 0; y < PICTURE_SIDE; y++) {
		for (size_t x = 0; x < PICTURE_SIDE; x++) {
			float out =
				hypotf(((float)x - middle) / width, ((float)y - middle) / height);

			pixels[y * PICTURE_SIDE + x] =
				out < 1 ? shade + grain * random_normal() : 0;
		}
	}
	/* So that even without grain, the shade is no value that rounds exactly. */
	pixels[0] = grain > 0 ? 0 : 1;
}

static double recall_on_pictures(float grain, size_t ef)
{
	enum {
		PICTURES = 20000,
		ASKED = 200
	};
	FIXTURE fixture = fixture_create(SPACE_L2, PICTURE_SIDE * PICTURE_SIDE, PICTURES);
	float pixels[PICTURE_SIDE * PICTURE_SIDE] = {0};
	struct hnsw_query query = query_for(pixels, 10);
	double recall = 0;

	for (uint32_t owner = 0; owner < PICTURES; owner++) {
		draw_picture(pixels, grain);
		fixture_add(fixture, owner, pixels, 1);
	}
	fixture_work_and_validate(fixture);
	query.ef = ef;
	for (int i = 0; i < ASKED; i++) {
		draw_picture(pixels, grain);
		recall += fixture_recall(fixture, &query) / ASKED;
	}
	print_message("# recall %.4f\n", recall);
	return recall;
}

/* Equal values are rounded alike, so a coarse estimate is off by more than its likely error. */
static void rounding_errors_that_line_up_lose_no_hits(void **state)
{
	assert_at_least(recall_on_pictures(0.03F, 100), 0.995);
}

static void a_search_that_meets_large_errors_is_repeated(void **state)
{
	assert_at_least(recall_on_pictures(0.001F, 100), 0.98);
}

/* With no grain, the errors of fine estimates line up too. */
static void more_effort_allows_for_larger_errors(void **state)
{
	assert_at_least(recall_on_pictures(0, 400), 0.99);
}

#define SHAPE(label, ...)                                                                          \
	{                                                                                          \
		.name = (label), .test_func = recall_holds, .initial_state = &(struct shape)       \
		{                                                                                  \
			__VA_ARGS__                                                                \
		}                                                                                  \
	}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_round_leaves_tight_clusters_their_ways_out),
		cmocka_unit_test(rounding_errors_that_line_up_lose_no_hits),
		cmocka_unit_test(a_search_that_meets_large_errors_is_repeated),
		cmocka_unit_test(more_effort_allows_for_larger_errors),
		SHAPE("like_embeddings", SPACE_COSINE, leave_alone, true),
		SHAPE("gaussian", SPACE_L2, make_gaussian, true),
		SHAPE("common_offset", SPACE_L2, offset_alike, false),
		SHAPE("uneven_offset", SPACE_L2, offset_apart, false),
		SHAPE("uneven_offset_cosine", SPACE_COSINE, offset_apart, false),
		SHAPE("uneven_offset_ip", SPACE_IP, offset_apart, false),
		SHAPE("moderate_offset", SPACE_L2, offset_some, false),
		SHAPE("slight_offset", SPACE_COSINE, offset_a_little, false),
		SHAPE("dominant_dimension", SPACE_L2, dominate, false),
		SHAPE("large_dimension", SPACE_L2, dominate_a_little, false),
		SHAPE("drift", SPACE_L2, drift, false),
		SHAPE("tight_clusters", SPACE_L2, cluster_tightly, false),
		SHAPE("loose_clusters", SPACE_COSINE, cluster_loosely, false),
		SHAPE("sorted_input", SPACE_L2, sort_by_cluster, false),
		SHAPE("unequal_norms_ip", SPACE_IP, vary_norm, false),
		SHAPE("huge_values", SPACE_L2, enlarge, true),
		SHAPE("denormal_values", SPACE_COSINE, make_denormal, true),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, fixture_setup, NULL);
}
