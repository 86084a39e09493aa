/* The pages of the database, as SQLite's file format has them, with no reserved bytes. */
#pragma once

#include <stddef.h>

#define PAGE_BYTES 8192
/* A page's first byte tells a b-tree page from any other only while page numbers stay below 2^25,
 * since overflow and free-list pages start with one. */
#define PAGE_COUNT_MAX 33554431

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
