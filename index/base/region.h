/*
 * Memory for an array that grows. A small one lives on the heap. A large one is mapped, so that
 * it grows without a copy, its spare room costs nothing, and it can have huge pages.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Starts as {0}. */
struct region {
	void *data;
	size_t size;
	size_t collapsed; /* so much has been offered for huge pages */
};

/*
 * Makes it at least `size` bytes; it may move, and new bytes are unset. A failure changes nothing.
 */
bool region_reserve(struct region *region, size_t size);
/* Says that the first `used` bytes are written and no others. Returns the memory it takes. */
size_t region_use(struct region *region, size_t used);
/* Says that the first `used` bytes, which hold nothing yet, are all about to be written. */
void region_expect(struct region *region, size_t used);
void region_finish(struct region *region);
