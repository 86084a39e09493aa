#include "store/records/past_vectors.h"

#include "store/backend.h"

#include <stdlib.h>
#include <xxhash.h>

#define BUCKETS 4096
#define PAIRS_PER_BUCKET 16

struct hash_pair {
	uint64_t vectors, text;
};

struct past_vectors {
	pthread_mutex_t lock;
	struct hash_pair buckets[BUCKETS][PAIRS_PER_BUCKET]; /* each has its newest first */
};

int past_vectors_create(struct past_vectors **out, struct error *err)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return error_nomem(err);
	pthread_mutex_init(&(*out)->lock, NULL);
	return 0;
}

void past_vectors_destroy(struct past_vectors *past)
{
	free(past);
}

static struct hash_pair hash_record(uint64_t collection, struct span id,
				    const struct record *record)
{
	uint64_t seed = (uint64_t)record_fingerprint(record) + collection;

	return (struct hash_pair){XXH3_64bits_withSeed(id.data, id.size, seed),
				  XXH3_64bits(record->document.data, record->document.size)};
}

void past_vectors_add(struct collection *collection, const struct stored_record *stored)
{
	struct past_vectors *past = collection->store->live->past_vectors;
	const struct record *record = &stored->record;

	if (!record->document.data || record->vector_count == 0)
		return;

	struct span id = stored->info.was_embedded ? (struct span){0} : buffer_span(&record->id);
	struct hash_pair pair = hash_record(collection->ino, id, record);
	struct hash_pair *bucket = past->buckets[pair.vectors % BUCKETS];
	size_t dropped = 0;

	pthread_mutex_lock(&past->lock);
	while (dropped < PAIRS_PER_BUCKET - 1 && memcmp(&bucket[dropped], &pair, sizeof(pair)) != 0)
		dropped++;
	memmove(bucket + 1, bucket, dropped * sizeof(pair));
	bucket[0] = pair;
	pthread_mutex_unlock(&past->lock);
}

enum vector_origin past_vectors_find(struct collection *collection, struct span id,
				     const struct record *record)
{
	struct past_vectors *past = collection->store->live->past_vectors;
	struct hash_pair pair = hash_record(collection->ino, id, record);
	const struct hash_pair *bucket = past->buckets[pair.vectors % BUCKETS];
	enum vector_origin origin = ORIGIN_UNKNOWN;

	pthread_mutex_lock(&past->lock);
	for (size_t i = 0; i < PAIRS_PER_BUCKET && origin != ORIGIN_THIS_TEXT; i++)
		if (bucket[i].vectors == pair.vectors)
			origin = bucket[i].text == pair.text ? ORIGIN_THIS_TEXT : ORIGIN_OTHER_TEXT;
	pthread_mutex_unlock(&past->lock);
	return origin;
}
