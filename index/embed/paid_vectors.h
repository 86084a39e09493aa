/*
 * Vectors that a server has given, but that no caller has yet received in a request that succeeded.
 * They are kept in memory, without their texts, so that a retry pays only for what is missing.
 * Thread-safe.
 */
#pragma once

#include "index/embed/embeddings.h"

struct paid_key {
	uint8_t bytes[16];
};

struct paid_vectors;

/* NULL if out of memory. */
struct paid_vectors *paid_vectors_create(void);
void paid_vectors_destroy(struct paid_vectors *paid);

struct paid_key paid_key_of(uint64_t owner, struct span text);

/* The oldest vectors make way beyond 128 MiB. Short of memory, it keeps nothing. */
void paid_vectors_put(struct paid_vectors *paid, const struct paid_key *key, const float *values,
		      size_t dimension);
/* Copies the key's vector to vectors[row] and returns 1, or returns 0 if there is none. */
int paid_vectors_get(struct paid_vectors *paid, const struct paid_key *key,
		     struct embeddings *vectors, size_t row, struct error *err);
void paid_vectors_remove(struct paid_vectors *paid, const struct paid_key *keys, size_t count);
