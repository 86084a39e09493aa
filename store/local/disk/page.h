/* The pages of the database, as SQLite's file format has them, with no reserved bytes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PAGE_BYTES 8192
/* A page's first byte tells a b-tree page from any other only while page numbers stay below 2^25,
 * since overflow and free-list pages start with one. */
#define PAGE_COUNT_MAX 33554431
/* SQLite leaves unused the page whose bytes it locks. */
#define LOCK_PAGE ((1U << 30) / PAGE_BYTES + 1)
#define POINTER_MAP_ENTRY_BYTES 5

/* The first byte of a b-tree page. */
enum {
	INTERIOR_INDEX = 2,
	INTERIOR_TABLE = 5,
	LEAF_INDEX = 10,
	LEAF_TABLE = 13,
};

/* Its header, which the offsets of its cells follow. */
enum {
	PAGE_FIRST_FREE_BLOCK = 1,
	PAGE_CELL_COUNT = 3,
	PAGE_CELLS_START = 5,
	PAGE_RIGHT_CHILD = 8,
	LEAF_HEADER_BYTES = 8,
	INTERIOR_HEADER_BYTES = 12,
};

static inline size_t page_u16(const unsigned char *at)
{
	return (size_t)at[0] << 8 | at[1];
}

static inline uint32_t page_u32(const unsigned char *at)
{
	return (uint32_t)(page_u16(at) << 16 | page_u16(at + 2));
}

/* The pointer-map page that has the entry for a page, which is 2 or more; or that page itself. */
static inline uint32_t page_pointer_map(uint32_t number)
{
	const uint32_t period = PAGE_BYTES / POINTER_MAP_ENTRY_BYTES + 1;
	uint32_t map = (number - 2) / period * period + 2;

	return map + (map == LOCK_PAGE);
}
