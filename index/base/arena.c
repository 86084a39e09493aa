#include "index/base/arena.h"

#include <stdlib.h>
#include <sys/param.h>

#define ALIGNMENT 8
#define BLOCK_BYTES_MIN ((size_t)512)
#define BLOCK_BYTES_MAX ((size_t)256 << 10)

struct arena_block {
	struct arena_block *older;
	size_t used, capacity;
	_Alignas(ALIGNMENT) char bytes[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
	struct arena_block *block = arena->newest;
	size_t aligned = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;

	if (!block || aligned > block->capacity - block->used) {
		size_t capacity =
			MAX(aligned, MIN(BLOCK_BYTES_MIN + arena->bytes, BLOCK_BYTES_MAX));

		block = malloc(sizeof(*block) + capacity);
		if (!block) {
			arena->failed = true;
			return NULL;
		}
		*block = (struct arena_block){.older = arena->newest, .capacity = capacity};
		arena->newest = block;
	}
	arena->bytes += aligned;
	block->used += aligned;
	return block->bytes + block->used - aligned;
}

struct span arena_copy(struct arena *arena, struct span span)
{
	char *copy = span.data ? arena_allocate(arena, span.size) : NULL;

	if (!copy)
		return (struct span){0};
	memcpy(copy, span.data, span.size);
	return (struct span){copy, span.size};
}

void arena_finish(struct arena *arena)
{
	while (arena->newest) {
		struct arena_block *block = arena->newest;

		arena->newest = block->older;
		free(block);
	}
	*arena = (struct arena){0};
}
