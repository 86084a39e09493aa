/* The file may be damaged, so every offset is checked. */
#include "store/local/disk/direct.h"

#include "store/local/disk/page.h"

#define DEPTH_MAX 20
#define GUESSES 4
#define CACHE_LINE 64
#define ROW_HEADER_BYTES 24
/* A longer row goes on in an overflow page. */
#define LOCAL_BYTES_MAX (PAGE_BYTES - 35)

/* Returns the offset after it, or 0. The nine-byte form is for numbers that no store reaches. */
static size_t read_varint(const unsigned char *page, size_t at, int64_t *out)
{
	*out = 0;
	for (size_t end = at + 8; at < end && at < PAGE_BYTES; at++) {
		*out = *out << 7 | (page[at] & 0x7f);
		if (page[at] < 0x80)
			return at + 1;
	}
	return 0;
}

static size_t cell_count(const unsigned char *page)
{
	size_t count = page_u16(page + PAGE_CELL_COUNT);

	return count <= (PAGE_BYTES - INTERIOR_HEADER_BYTES) / 2 ? count : 0;
}

static size_t cell_offset(const unsigned char *page, size_t header_bytes, size_t index)
{
	return page_u16(page + header_bytes + 2 * index);
}

/* An interior cell is a child's number and the greatest key that the child may hold. */
static const unsigned char *read_interior_cell(const unsigned char *page, size_t index,
					       int64_t *bound)
{
	size_t cell = cell_offset(page, INTERIOR_HEADER_BYTES, index);

	return read_varint(page, cell + 4, bound) ? page + cell : NULL;
}

/* The keys that a page may hold are above `below`, and up to `last`. */
struct key_bounds {
	int64_t below, last;
};

#define ANY_KEY ((struct key_bounds){-1, INT64_MAX})

/*
 * Narrows the bounds to the child's. Keys are spread evenly as a rule, so once both are known the
 * first guesses go by proportion, which touches far fewer cache lines than halving does.
 */
static uint32_t choose_child(const unsigned char *page, int64_t key, struct key_bounds *bounds)
{
	const unsigned char *child = page + PAGE_RIGHT_CHILD;
	size_t low = 0;
	size_t high = cell_count(page);

	for (int guesses = 0; low < high;) {
		size_t index = (low + high) / 2;
		int64_t bound;

		if (bounds->last == ANY_KEY.last)
			index = high - 1;
		else if (bounds->below == ANY_KEY.below)
			index = low;
		else if (guesses++ < GUESSES)
			index = low + (size_t)((double)(key - bounds->below - 1) /
					       (double)(bounds->last - bounds->below) *
					       (double)(high - low + 1));
		index = index < high ? index : high - 1;

		const unsigned char *cell = read_interior_cell(page, index, &bound);
		if (!cell)
			return 0;
		if (bound < key) {
			low = index + 1;
			bounds->below = bound;
		} else {
			high = index;
			child = cell;
			bounds->last = bound;
		}
	}
	return (uint32_t)(page_u16(child) << 16 | page_u16(child + 2));
}

static const unsigned char *page_at(const struct direct *direct, uint32_t number)
{
	return number < 2 ? NULL
			  : database_file_page(direct->database_file,
					       (int64_t)(number - 1) * PAGE_BYTES, PAGE_BYTES);
}

bool direct_open(struct direct *direct)
{
	direct->depth = 0;
	for (const unsigned char *page = page_at(direct, direct->root);
	     page && direct->depth < DEPTH_MAX; direct->depth++) {
		struct key_bounds bounds = ANY_KEY;

		if (page[0] != INTERIOR_TABLE)
			return page[0] == LEAF_TABLE;
		page = page_at(direct, choose_child(page, 0, &bounds));
	}
	return false;
}

bool direct_seek(const struct direct *direct, struct direct_cursor *cursor, int64_t key)
{
	bool in_same_leaf = cursor->leaf && key >= cursor->key && key <= cursor->last_key;

	cursor->key = key;
	if (in_same_leaf)
		return true;

	const unsigned char *page = page_at(direct, direct->root);
	struct key_bounds bounds = ANY_KEY;
	for (unsigned depth = 0; page && depth < direct->depth; depth++)
		page = page[0] == INTERIOR_TABLE ? page_at(direct, choose_child(page, key, &bounds))
						 : NULL;
	cursor->leaf = page;
	cursor->last_key = bounds.last;
	return page;
}

/* Keys mostly run evenly up to the leaf's last, which tells the cell without reading any. */
static size_t likely_cell(const struct direct_cursor *cursor, size_t count)
{
	uint64_t from_end = (uint64_t)(cursor->last_key - cursor->key);

	if (cursor->stride > 1)
		from_end /= (uint64_t)cursor->stride;
	return from_end < count ? count - 1 - (size_t)from_end : count / 2;
}

void direct_prefetch(const struct direct_cursor *cursor, size_t size)
{
	size_t index = likely_cell(cursor, cell_count(cursor->leaf));
	size_t start = cell_offset(cursor->leaf, LEAF_HEADER_BYTES, index);
	size_t end = start + ROW_HEADER_BYTES + size;

	for (size_t at = start / CACHE_LINE * CACHE_LINE; at < end && at < PAGE_BYTES;
	     at += CACHE_LINE)
		__builtin_prefetch(cursor->leaf + at);
}

/* A leaf cell is the row's size, its key, and the row. */
struct span direct_row(const struct direct_cursor *cursor)
{
	const unsigned char *leaf = cursor->leaf;
	size_t high = leaf[0] == LEAF_TABLE ? cell_count(leaf) : 0;

	for (size_t low = 0, index = likely_cell(cursor, high); low < high;
	     index = (low + high) / 2) {
		int64_t row_size;
		int64_t key;
		size_t at =
			read_varint(leaf, cell_offset(leaf, LEAF_HEADER_BYTES, index), &row_size);

		if (at)
			at = read_varint(leaf, at, &key);
		if (!at)
			break;
		if (key == cursor->key) {
			if (row_size > LOCAL_BYTES_MAX || at + (size_t)row_size > PAGE_BYTES)
				break;
			return (struct span){(const char *)leaf + at, (size_t)row_size};
		}
		if (key < cursor->key)
			low = index + 1;
		else
			high = index;
	}
	return (struct span){0};
}

const void *direct_tail(const struct direct_cursor *cursor, size_t size)
{
	struct span row = direct_row(cursor);

	return row.size > size ? row.data + row.size - size : NULL;
}
