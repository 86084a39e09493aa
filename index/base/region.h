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
	size_t collapsed; /* the bytes that the kernel was asked to collapse into huge pages */
};

/*
 * Makes it at least `size` bytes; it may move, and new bytes are unset. A failure changes nothing.
 */
bool region_reserve(struct region *region, size_t size);
/*
 * Tells the region that only its first `used` bytes are written. Returns the memory that it takes.
 */
size_t region_use(struct region *region, size_t used);
/* Tells the region that its first `used` bytes, which hold nothing yet, are about to be written. */
void region_expect(struct region *region, size_t used);
void region_finish(struct region *region);
