/*
 * The last few results that were worked out from a cache's rows, so that the next page, or the next
 * query with the same filter, need not work them out again. They hold numbers of rows and of
 * values, and are known by a digest, so no text of a record or of a request stays here. It is
 * thread-safe.
 */
#pragma once

#include "index/base/bytes.h"

#include <pthread.h>
#include <stdatomic.h>

#define MEMO_SLOTS 16

struct memo_key {
	uint8_t digest[16];
};

/* It does not change once it is in a memo. */
struct memo_result {
	atomic_int references;
	struct memo_key key;
	uint64_t position; /* of the collection's log, when it was true */
	size_t matches;	   /* how many rows it was made from */
	size_t count, size;
	_Alignas(uint64_t) unsigned char items[]; /* `count` of some type, in `size` bytes */
};

struct memo {
	pthread_mutex_t mutex;
	struct memo_result *results[MEMO_SLOTS]; /* the last used first */
	_Atomic size_t bytes;
};

void memo_init(struct memo *memo);
void memo_finish(struct memo *memo);

/* Its items are zeroed, and it has one reference. NULL if memory is short. */
struct memo_result *memo_result_create(size_t count, size_t item_size);
/* For `CLEANUP(memo_result_release) struct memo_result *result`. */
void memo_result_release(struct memo_result **result);

/* The key of what is worked out for some purpose, from a filter's digest and a metadata key. */
struct memo_key memo_key_of(const char *purpose, struct span digest, struct span key);

/* A reference to the latest result with this key, however old it is, or NULL. */
struct memo_result *memo_find(struct memo *memo, struct memo_key key);
/* Takes a reference of its own, and forgets other results while all take more than `budget` bytes.
 */
void memo_keep(struct memo *memo, struct memo_result *result, size_t budget);
