/* An index beside a plain copy of its vectors, which gives the true answers. */
#pragma once

#include "index/hnsw/hnsw.h"
#include "tests/unit/random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>

#include <cmocka.h>

/* Fails the test with the error's message. */
#define must(call)                                                                                 \
	do {                                                                                       \
		struct error err = {0};                                                            \
		if ((call) < 0)                                                                    \
			fail_msg("%s: %s", #call, err.message);                                    \
	} while (0)

struct fixture {
	struct hnsw_config config;
	struct hnsw *index;
	struct vector_source source; /* orders ties by falling owner, which no accident would */
	size_t owner_limit;
	float **vectors; /* of each owner, or NULL */
	size_t *parts;
	_Atomic size_t fetches;
};

/* A group set-up: picks the kernels. */
int fixture_setup(void **state);

/* With the default graph settings. */
struct fixture *fixture_create(enum space space, size_t dimension, size_t owner_limit);
struct fixture *fixture_create_with(struct hnsw_config config, size_t owner_limit);
void fixture_destroy(struct fixture **fixture);
#define FIXTURE CLEANUP(fixture_destroy) struct fixture *

/* Changes only the copy; no vectors means that the owner is gone. */
void fixture_record(struct fixture *fixture, uint32_t owner, const float *vectors, size_t parts);
void fixture_add(struct fixture *fixture, uint32_t owner, const float *vectors, size_t parts);
/* Gives each owner from `first` up to `end` one random vector. */
void fixture_fill(struct fixture *fixture, uint32_t first, uint32_t end);
/* The same, but like embeddings, the vectors vary in fewer directions than they have values. */
void fixture_fill_like_embeddings(struct fixture *fixture, uint32_t first, uint32_t end);
void random_embedding(float *vector, size_t dimension);
void fixture_remove(struct fixture *fixture, uint32_t owner);
/* Takes all the steps of a rebuild, needed or not. */
int fixture_rebuild(struct fixture *fixture, struct error *err);
/* Does the backlog, rebuilding if asked to. */
void fixture_work(struct fixture *fixture);
/* The same, and then validates. */
void fixture_work_and_validate(struct fixture *fixture);
/* Replaces the index with one loaded from `saved` and the copy. */
void fixture_load(struct fixture *fixture, struct span saved);
void fixture_reload(struct fixture *fixture);

struct hnsw_query query_for(const float *vector, size_t k);
size_t fixture_search(struct fixture *fixture, const struct hnsw_query *query,
		      struct hnsw_hit *hits);
/* The answer must be that of brute force, bit for bit. */
void assert_exact(struct fixture *fixture, const struct hnsw_query *query);
/* The share of the hits that are as near as the true last. They must be sound and enough. */
double fixture_recall(struct fixture *fixture, const struct hnsw_query *query);
/* Recall@10, averaged over random queries. */
double fixture_random_recall(struct fixture *fixture, size_t queries);
void assert_at_least(double value, double least);
