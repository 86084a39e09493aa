/* Many small allocations that keep their addresses, and are freed together. */
#pragma once

#include "index/base/bytes.h"

/* Starts as {0}. A failed allocation sticks, so a run of them needs one look at `failed`. */
struct arena {
	struct arena_block *newest;
	size_t bytes; /* handed out so far */
	bool failed;
};

/* Aligned for a pointer or a double. NULL if memory is short. */
void *arena_allocate(struct arena *arena, size_t size);
/* The copy of an absent span is absent, and so is one for which memory is short. */
struct span arena_copy(struct arena *arena, struct span span);
/* Frees everything. The arena can then be used again. */
void arena_finish(struct arena *arena);
