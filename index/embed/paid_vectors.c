/* A hash table, which uthash also keeps in the order of insertion. */
#include "index/embed/paid_vectors.h"

#include "index/base/lock.h"
#include "index/base/sha256.h"

#include <stdlib.h>
#include <uthash.h>

/* More than the vectors of the largest record. */
#define MEMORY_LIMIT ((size_t)128 << 20)

struct paid_vector {
	UT_hash_handle hh;
	struct paid_key key;
	size_t dimension;
	float values[];
};

struct paid_vectors {
	pthread_mutex_t lock;
	struct paid_vector *oldest;
	size_t memory;
};

static size_t entry_size(size_t dimension)
{
	return sizeof(struct paid_vector) + dimension * sizeof(float);
}

static struct paid_vector *find(const struct paid_vectors *paid, const struct paid_key *key)
{
	struct paid_vector *entry = NULL;

	assert(lock_is_held(&paid->lock));
	HASH_FIND(hh, paid->oldest, key, sizeof(*key), entry);
	return entry;
}

/* `entry` may be NULL. */
static void drop(struct paid_vectors *paid, struct paid_vector *entry)
{
	if (!entry)
		return;
	assert(paid->oldest && !paid->oldest->hh.prev);
	paid->memory -= entry_size(entry->dimension);
	HASH_DELETE(hh, paid->oldest, entry);
	free(entry);
}

struct paid_vectors *paid_vectors_create(void)
{
	struct paid_vectors *paid = calloc(1, sizeof(*paid));

	if (paid)
		pthread_mutex_init(&paid->lock, NULL);
	return paid;
}

void paid_vectors_destroy(struct paid_vectors *paid)
{
	if (!paid)
		return;
	while (paid->oldest)
		drop(paid, paid->oldest);
	pthread_mutex_destroy(&paid->lock);
	free(paid);
}

struct paid_key paid_key_of(uint64_t owner, struct span text)
{
	struct sha256_ctx hash;
	struct paid_key key;

	sha256_init(&hash);
	sha256_update(&hash, sizeof(owner), (const uint8_t *)&owner);
	sha256_update(&hash, text.size, (const uint8_t *)text.data);
	sha256_finish(&hash, key.bytes, sizeof(key.bytes));
	return key;
}

void paid_vectors_put(struct paid_vectors *paid, const struct paid_key *key, const float *values,
		      size_t dimension)
{
	size_t size = entry_size(dimension);
	struct paid_vector *entry = malloc(size);

	if (!entry)
		return;
	entry->key = *key;
	entry->dimension = dimension;
	memcpy(entry->values, values, dimension * sizeof(float));

	lock_acquire(&paid->lock);
	drop(paid, find(paid, key));
	/* Another dimension means that the server has changed its model. */
	while (paid->oldest &&
	       (paid->memory + size > MEMORY_LIMIT || paid->oldest->dimension != dimension))
		drop(paid, paid->oldest);
	HASH_ADD(hh, paid->oldest, key, sizeof(entry->key), entry);
	if (entry->hh.tbl)
		paid->memory += size;
	else
		free(entry);
	lock_release(&paid->lock);
}

int paid_vectors_get(struct paid_vectors *paid, const struct paid_key *key,
		     struct embeddings *vectors, size_t row, struct error *err)
{
	lock_acquire(&paid->lock);
	const struct paid_vector *entry = find(paid, key);
	int rc = entry ? embeddings_prepare(vectors, entry->dimension, err) : 0;
	if (entry && rc == 0) {
		memcpy(vectors->values + row * entry->dimension, entry->values,
		       entry->dimension * sizeof(float));
		rc = 1;
	}
	lock_release(&paid->lock);
	return rc;
}

void paid_vectors_remove(struct paid_vectors *paid, const struct paid_key *keys, size_t count)
{
	lock_acquire(&paid->lock);
	for (size_t i = 0; i < count; i++)
		drop(paid, find(paid, &keys[i]));
	lock_release(&paid->lock);
}
