#include "store/local/browse/memo.h"

#include "index/base/lock.h"
#include "index/base/sha256.h"

#include <stdlib.h>

void memo_init(struct memo *memo)
{
	*memo = (struct memo){.mutex = PTHREAD_MUTEX_INITIALIZER};
}

void memo_finish(struct memo *memo)
{
	for (size_t slot = 0; slot < MEMO_SLOTS; slot++)
		memo_result_release(&memo->results[slot]);
	pthread_mutex_destroy(&memo->mutex);
}

struct memo_result *memo_result_create(size_t count, size_t item_size)
{
	struct memo_result *result = calloc(1, sizeof(*result) + count * item_size);

	if (result) {
		result->references = 1;
		result->count = count;
		result->size = count * item_size;
	}
	return result;
}

void memo_result_release(struct memo_result **result)
{
	if (*result && --(*result)->references == 0)
		free(*result);
	*result = NULL;
}

struct memo_key memo_key_of(const char *purpose, struct span digest, struct span key)
{
	const struct span parts[] = {span_of(purpose), digest, key};
	struct sha256_ctx hash;
	struct memo_key result;

	sha256_init(&hash);
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		sha256_update(&hash, sizeof(parts[i].size), (const uint8_t *)&parts[i].size);
		if (parts[i].size)
			sha256_update(&hash, parts[i].size, (const uint8_t *)parts[i].data);
	}
	sha256_finish(&hash, result.digest, sizeof(result.digest));
	return result;
}

static bool has_key(const struct memo_result *result, struct memo_key key)
{
	return result && memcmp(&result->key, &key, sizeof(key)) == 0;
}

/* The slot that has the key, or else the one that was used longest ago. */
static size_t find_slot(const struct memo *memo, struct memo_key key)
{
	size_t slot = 0;

	while (slot < MEMO_SLOTS - 1 && !has_key(memo->results[slot], key))
		slot++;
	return slot;
}

static void move_to_front(struct memo *memo, size_t slot)
{
	struct memo_result *result = memo->results[slot];

	memmove(memo->results + 1, memo->results, slot * sizeof(void *));
	memo->results[0] = result;
}

static void forget(struct memo *memo, size_t slot)
{
	if (memo->results[slot])
		memo->bytes -= memo->results[slot]->size;
	memo_result_release(&memo->results[slot]);
}

struct memo_result *memo_find(struct memo *memo, struct memo_key key)
{
	lock_acquire(&memo->mutex);
	size_t slot = find_slot(memo, key);
	struct memo_result *result = has_key(memo->results[slot], key) ? memo->results[slot] : NULL;
	if (result) {
		result->references++;
		move_to_front(memo, slot);
	}
	lock_release(&memo->mutex);
	return result;
}

void memo_keep(struct memo *memo, struct memo_result *result, size_t budget)
{
	lock_acquire(&memo->mutex);
	size_t slot = find_slot(memo, result->key);
	forget(memo, slot);
	result->references++;
	memo->results[slot] = result;
	memo->bytes += result->size;
	move_to_front(memo, slot);
	for (slot = MEMO_SLOTS - 1; slot > 0 && memo->bytes > budget; slot--)
		forget(memo, slot);
	lock_release(&memo->mutex);
}
