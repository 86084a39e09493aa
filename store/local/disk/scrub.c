#include "store/local/disk/scrub.h"

#include <stdbool.h>
#include <string.h>

#define FILE_HEADER_BYTES 100
#define FREE_BLOCK_HEADER_BYTES 4

/* Their entries start with the same small numbers as b-tree pages, so they go by position. */
static bool is_pointer_map(uint32_t number)
{
	return number >= 2 && number == page_pointer_map(number);
}

void scrub_page(unsigned char page[PAGE_BYTES], uint32_t number)
{
	size_t start = number == 1 ? FILE_HEADER_BYTES : 0;
	const unsigned char *header = page + start;
	bool leaf = header[0] == LEAF_INDEX || header[0] == LEAF_TABLE;
	bool interior = header[0] == INTERIOR_INDEX || header[0] == INTERIOR_TABLE;

	if (!(leaf || interior) || is_pointer_map(number))
		return;

	size_t gap = start + (leaf ? LEAF_HEADER_BYTES : INTERIOR_HEADER_BYTES) +
		     2 * page_u16(header + PAGE_CELL_COUNT);
	size_t cells = page_u16(header + PAGE_CELLS_START);
	if (gap > cells || cells > PAGE_BYTES)
		return;
	memset(page + gap, 0, cells - gap);

	size_t lowest = cells;
	size_t block = page_u16(header + PAGE_FIRST_FREE_BLOCK);
	while (block >= lowest && block + FREE_BLOCK_HEADER_BYTES <= PAGE_BYTES) {
		size_t size = page_u16(page + block + 2);

		if (size < FREE_BLOCK_HEADER_BYTES || block + size > PAGE_BYTES)
			return;
		memset(page + block + FREE_BLOCK_HEADER_BYTES, 0, size - FREE_BLOCK_HEADER_BYTES);
		lowest = block + size;
		block = page_u16(page + block);
	}
}
