/* A region is mapped exactly when its size is at least MIN_MAPPED_SIZE. */
#include "index/base/region.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define HUGE_PAGE ((size_t)2 << 20)
#define MIN_MAPPED_SIZE ((size_t)128 << 10)
/*
 * From this size on, huge pages are asked for at once. Below it, the unused end of the last one
 * would waste too much.
 */
#define MIN_HUGE_SIZE (24 * HUGE_PAGE)
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* since Linux 6.1 */
#endif

static size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) / unit * unit;
}

/* Maps `size` bytes at the start of a huge page, or returns NULL. */
static void *map_aligned(size_t size)
{
	char *start = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		return NULL;
	size_t padding = round_up((uintptr_t)start, HUGE_PAGE) - (uintptr_t)start;
	if (padding)
		munmap(start, padding);
	munmap(start + padding + size, HUGE_PAGE - padding);
	return start + padding;
}

static bool grow_mapped(struct region *region, size_t size)
{
	void *data = map_aligned(size);

	if (!data)
		return false;
	if (region->size >= MIN_MAPPED_SIZE) {
		if (mremap(region->data, region->size, size, MREMAP_MAYMOVE | MREMAP_FIXED, data) ==
		    MAP_FAILED) {
			munmap(data, size);
			return false;
		}
	} else if (region->size) {
		memcpy(data, region->data, region->size);
		free(region->data);
	}
	/* A failure does not matter: small pages serve too. */
	if (size >= MIN_HUGE_SIZE)
		madvise(data, size, MADV_HUGEPAGE);
	region->data = data;
	region->size = size;
	return true;
}

bool region_reserve(struct region *region, size_t size)
{
	size_t grown = region->size + region->size / 2;

	if (size <= region->size)
		return true;
	if (size < grown)
		size = grown;
	if (size >= MIN_MAPPED_SIZE) {
		size = round_up(size, MIN_MAPPED_SIZE);
		return grow_mapped(region,
				   size >= MIN_HUGE_SIZE ? round_up(size, HUGE_PAGE) : size);
	}
	void *data = realloc(region->data, size);
	if (!data)
		return false;
	region->data = data;
	region->size = size;
	return true;
}

size_t region_use(struct region *region, size_t used)
{
	size_t full = used / HUGE_PAGE * HUGE_PAGE;

	if (region->size < MIN_MAPPED_SIZE)
		return region->size;
	/*
	 * Collapse small pages into a huge one once all of them are in use, which wastes nothing.
	 */
	if (full > region->collapsed) {
		madvise((char *)region->data + region->collapsed, full - region->collapsed,
			MADV_COLLAPSE);
		region->collapsed = full;
	}
	return region->size >= MIN_HUGE_SIZE ? round_up(used, HUGE_PAGE) : used;
}

void region_expect(struct region *region, size_t used)
{
	/*
	 * A range with one small page in it can be collapsed, which saves the page faults of all
	 * the others.
	 */
	for (size_t at = 0; at + HUGE_PAGE <= used; at += HUGE_PAGE)
		((char *)region->data)[at] = 0;
	region_use(region, used);
}

void region_finish(struct region *region)
{
	if (region->size >= MIN_MAPPED_SIZE)
		munmap(region->data, region->size);
	else
		free(region->data);
	*region = (struct region){0};
}
