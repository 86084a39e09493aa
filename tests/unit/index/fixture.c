#include "tests/unit/index/fixture.h"

#include <math.h>
#include <stdlib.h>

int fixture_setup(void **state)
{
	must(simd_init(&err));
	return 0;
}

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count + 1, size);

	if (!memory)
		abort();
	return memory;
}

static const float *fetch(void *context, uint32_t owner, uint32_t part, struct error *err)
{
	struct fixture *fixture = context;

	fixture->fetches++;
	if (owner >= fixture->owner_limit || part >= fixture->parts[owner]) {
		error_fill(err, ENOENT, "owner %u has no part %u", owner, part);
		return NULL;
	}
	return fixture->vectors[owner] + part * fixture->config.dimension;
}

/* A store reads memory by what it is told here, so it must be told of real vectors only. */
static void prefetch(void *context, const struct hnsw_hit *likely, size_t count)
{
	const struct fixture *fixture = context;

	assert_in_range(count, 1, HNSW_MAX_PREFETCH);
	for (size_t i = 0; i < count; i++)
		assert_true(likely[i].part < fixture->parts[likely[i].owner]);
}

static int compare_owners(void *context, uint32_t a, uint32_t b)
{
	return (a < b) - (a > b);
}

struct fixture *fixture_create_with(struct hnsw_config config, size_t owner_limit)
{
	struct fixture *fixture = allocate(1, sizeof(*fixture));

	random_seed(config.dimension + owner_limit);
	fixture->config = config;
	fixture->source = (struct vector_source){fetch, compare_owners, fixture, prefetch};
	fixture->owner_limit = owner_limit;
	fixture->vectors = allocate(owner_limit, sizeof(*fixture->vectors));
	fixture->parts = allocate(owner_limit, sizeof(*fixture->parts));
	must(hnsw_create(&config, &fixture->index, &err));
	return fixture;
}

struct fixture *fixture_create(enum space space, size_t dimension, size_t owner_limit)
{
	return fixture_create_with((struct hnsw_config){space, dimension, 16, 100, 0}, owner_limit);
}

void fixture_destroy(struct fixture **fixture)
{
	for (size_t owner = 0; owner < (*fixture)->owner_limit; owner++)
		free((*fixture)->vectors[owner]);
	hnsw_destroy((*fixture)->index);
	free((*fixture)->vectors);
	free((*fixture)->parts);
	free(*fixture);
}

void fixture_record(struct fixture *fixture, uint32_t owner, const float *vectors, size_t parts)
{
	size_t size = parts * fixture->config.dimension * sizeof(float);
	float *copy = vectors ? memcpy(allocate(size, 1), vectors, size) : NULL;

	free(fixture->vectors[owner]);
	fixture->vectors[owner] = copy;
	fixture->parts[owner] = parts;
}

void fixture_add(struct fixture *fixture, uint32_t owner, const float *vectors, size_t parts)
{
	must(hnsw_add(fixture->index, owner, vectors, parts, &err));
	fixture_record(fixture, owner, vectors, parts);
}

void fixture_fill(struct fixture *fixture, uint32_t first, uint32_t end)
{
	CLEANUP(free_pointer) float *vector = allocate(fixture->config.dimension, sizeof(float));

	for (uint32_t owner = first; owner < end; owner++) {
		random_vector(vector, fixture->config.dimension);
		fixture_add(fixture, owner, vector, 1);
	}
}

void random_embedding(float *vector, size_t dimension)
{
	float causes[13];

	random_vector(causes, COUNT_OF(causes));
	for (size_t i = 0; i < dimension; i++)
		vector[i] = causes[i % 13] - causes[(i + i / 13 + 1) % 13] + causes[i * i % 11] / 2;
}

void fixture_fill_like_embeddings(struct fixture *fixture, uint32_t first, uint32_t end)
{
	CLEANUP(free_pointer) float *vector = allocate(fixture->config.dimension, sizeof(float));

	for (uint32_t owner = first; owner < end; owner++) {
		random_embedding(vector, fixture->config.dimension);
		fixture_add(fixture, owner, vector, 1);
	}
}

void fixture_remove(struct fixture *fixture, uint32_t owner)
{
	hnsw_remove(fixture->index, owner);
	fixture_record(fixture, owner, NULL, 0);
}

int fixture_rebuild(struct fixture *fixture, struct error *err)
{
	int rc = 0;

	while (rc == 0)
		rc = hnsw_rebuild_step(fixture->index, &fixture->source, err);
	hnsw_rebuild_finish(fixture->index);
	return rc < 0 ? rc : 0;
}

void fixture_work(struct fixture *fixture)
{
	do {
		must(hnsw_work(fixture->index, &err));
		if (hnsw_needs_rebuild(fixture->index))
			must(fixture_rebuild(fixture, &err));
	} while (hnsw_backlog(fixture->index));
}

void fixture_work_and_validate(struct fixture *fixture)
{
	fixture_work(fixture);
	must(hnsw_validate(fixture->index, &err));
}

void fixture_load(struct fixture *fixture, struct span saved)
{
	hnsw_destroy(fixture->index);
	must(hnsw_load(&fixture->config, saved, fixture->owner_limit, &fixture->index, &err));
	for (uint32_t owner = 0; owner < fixture->owner_limit; owner++)
		if (fixture->parts[owner])
			must(hnsw_restore(fixture->index, owner, fixture->vectors[owner],
					  fixture->parts[owner], &err));
	hnsw_load_end(fixture->index);
	must(hnsw_validate(fixture->index, &err));
}

void fixture_reload(struct fixture *fixture)
{
	CLEANUP(buffer_finish) struct buffer saved = {0};

	must(hnsw_save(fixture->index, &saved, NULL, &err));
	fixture_load(fixture, buffer_span(&saved));
}

struct hnsw_query query_for(const float *vector, size_t k)
{
	return (struct hnsw_query){.vector = vector, .k = k, .ef = 100, .excluded = HNSW_NO_OWNER};
}

size_t fixture_search(struct fixture *fixture, const struct hnsw_query *query,
		      struct hnsw_hit *hits)
{
	int count = 0;

	must(count = hnsw_search(fixture->index, query, &fixture->source, hits, &err));
	return (size_t)count;
}

static bool matches(const struct fixture *fixture, const struct hnsw_query *query, uint32_t owner)
{
	if (!fixture->parts[owner] || owner == query->excluded)
		return false;
	return !query->allowed ||
	       (owner / 64 < query->allowed_words && query->allowed[owner / 64] >> owner % 64 & 1);
}

static double distance_to(const struct fixture *fixture, const float *vector, uint32_t owner,
			  uint32_t part)
{
	size_t dimension = fixture->config.dimension;

	return distance_exact(fixture->config.space, vector,
			      fixture->vectors[owner] + part * dimension, dimension);
}

static bool precedes(struct hnsw_hit a, struct hnsw_hit b)
{
	return a.distance != b.distance ? a.distance < b.distance : a.owner > b.owner;
}

/* `hits` has room for one more than it will hold. */
static size_t brute_force(const struct fixture *fixture, const struct hnsw_query *query,
			  struct hnsw_hit *hits)
{
	size_t count = 0;

	for (uint32_t owner = 0; owner < fixture->owner_limit; owner++) {
		struct hnsw_hit best = {owner, 0, INFINITY};
		size_t place = count;

		if (!matches(fixture, query, owner))
			continue;
		for (uint32_t part = 0; part < fixture->parts[owner]; part++) {
			double distance = distance_to(fixture, query->vector, owner, part);

			if (distance < best.distance)
				best = (struct hnsw_hit){owner, part, distance};
		}
		for (; place > 0 && precedes(best, hits[place - 1]); place--)
			hits[place] = hits[place - 1];
		hits[place] = best;
		count += count < query->k;
	}
	return count;
}

static struct hnsw_hit *room_for_hits(const struct fixture *fixture, size_t k)
{
	return allocate(k < fixture->owner_limit ? k : fixture->owner_limit,
			sizeof(struct hnsw_hit));
}

void assert_exact(struct fixture *fixture, const struct hnsw_query *query)
{
	CLEANUP(free_pointer) struct hnsw_hit *hits = room_for_hits(fixture, query->k);
	CLEANUP(free_pointer) struct hnsw_hit *truth = room_for_hits(fixture, query->k);
	size_t count = brute_force(fixture, query, truth);

	assert_int_equal(fixture_search(fixture, query, hits), count);
	assert_memory_equal(hits, truth, count * sizeof(*hits));
}

double fixture_recall(struct fixture *fixture, const struct hnsw_query *query)
{
	CLEANUP(free_pointer) struct hnsw_hit *hits = room_for_hits(fixture, query->k);
	CLEANUP(free_pointer) struct hnsw_hit *truth = room_for_hits(fixture, query->k);
	size_t count = brute_force(fixture, query, truth), good = 0;

	assert_int_equal(fixture_search(fixture, query, hits), count);
	for (size_t i = 0; i < count; i++) {
		assert_true(matches(fixture, query, hits[i].owner));
		assert_true(hits[i].distance ==
			    distance_to(fixture, query->vector, hits[i].owner, hits[i].part));
		assert_true(i == 0 || precedes(hits[i - 1], hits[i]));
		for (size_t j = 0; j < i; j++)
			assert_int_not_equal(hits[j].owner, hits[i].owner);
		good += hits[i].distance <= truth[count - 1].distance;
	}
	return count ? (double)good / (double)count : 1;
}

double fixture_random_recall(struct fixture *fixture, size_t queries)
{
	CLEANUP(free_pointer) float *vector = allocate(fixture->config.dimension, sizeof(float));
	struct hnsw_query query = query_for(vector, 10);
	double sum = 0;

	for (size_t i = 0; i < queries; i++) {
		random_vector(vector, fixture->config.dimension);
		sum += fixture_recall(fixture, &query);
	}
	return sum / (double)queries;
}

void assert_at_least(double value, double least)
{
	if (!(value >= least))
		fail_msg("%g is below %g", value, least);
}
