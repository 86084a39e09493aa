/* A hash table with linear probing. A slot is free while its number is 0. */
#include "tools/import/seen_ids.h"

#include <assert.h>
#include <stdlib.h>
#include <xxhash.h>

struct seen_id {
	uint64_t hash;
	struct id_place place;
};

void seen_ids_finish(struct seen_ids *seen)
{
	free(seen->slots);
	*seen = (struct seen_ids){0};
}

static struct seen_id *find_slot(const struct seen_ids *seen, uint64_t hash)
{
	size_t at = hash & (seen->capacity - 1);

	assert(seen->count < seen->capacity);
	while (seen->slots[at].place.number && seen->slots[at].hash != hash)
		at = (at + 1) & (seen->capacity - 1);
	return &seen->slots[at];
}

static int grow(struct seen_ids *seen, struct error *err)
{
	struct seen_ids larger = {.count = seen->count,
				  .capacity = seen->capacity ? 2 * seen->capacity : 1024};

	larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
	if (!larger.slots)
		return error_nomem(err);
	for (size_t i = 0; i < seen->capacity; i++)
		if (seen->slots[i].place.number)
			*find_slot(&larger, seen->slots[i].hash) = seen->slots[i];
	free(seen->slots);
	*seen = larger;
	return 0;
}

int seen_ids_add(struct seen_ids *seen, struct span id, struct id_place *place, struct error *err)
{
	uint64_t hash = XXH3_64bits(id.data, id.size);

	assert(place->number > 0);
	if (seen->count >= seen->capacity / 4 * 3 && grow(seen, err) < 0)
		return error_result(err);

	struct seen_id *slot = find_slot(seen, hash);
	struct id_place before = slot->place;

	*slot = (struct seen_id){hash, *place};
	if (before.number)
		*place = before;
	else
		seen->count++;
	return before.number != 0;
}
