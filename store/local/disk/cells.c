#include "store/local/disk/cells.h"

#include "store/format/json/limits.h"

#include <ctype.h>
#include <sys/param.h>

#define PAGE_NUMBER_BYTES 4
#define PAGE_FRAGMENTED_BYTES 7 /* where the header counts the gaps too small to be free blocks */
#define CELL_BYTES_MIN 4
#define ROW_BYTES_MAX (LIMIT_FILE + 2 * LIMIT_METADATA)

/* How much of a row stays in its page. */
#define TABLE_LOCAL_MAX (PAGE_BYTES - 35)
#define INDEX_LOCAL_MAX ((PAGE_BYTES - 12) * 64 / 255 - 23)
#define LOCAL_MIN ((PAGE_BYTES - 12) * 32 / 255 - 23)
#define OVERFLOW_CONTENT_BYTES (PAGE_BYTES - PAGE_NUMBER_BYTES)

/* The numbers by which a row's header gives the type of each column. */
enum {
	SERIAL_NULL = 0,
	SERIAL_LARGEST_INTEGER = 6,
	SERIAL_ZERO = 8,
	SERIAL_ONE = 9,
	SERIAL_FIRST_BLOB = 12,
};

/* Moves *offset past it. Returns false if it does not end before `end`. */
static bool read_varint(const unsigned char *bytes, size_t *offset, size_t end, uint64_t *out)
{
	*out = 0;
	for (int length = 1; *offset < end; length++) {
		unsigned char byte = bytes[(*offset)++];

		*out = length == 9 ? *out << 8 | byte : *out << 7 | (byte & 0x7f);
		if (length == 9 || byte < 0x80)
			return true;
	}
	return false;
}

static size_t local_size(size_t row_size, bool is_in_table)
{
	size_t most = is_in_table ? TABLE_LOCAL_MAX : INDEX_LOCAL_MAX;

	if (row_size <= most)
		return row_size;

	size_t filling_last_page = LOCAL_MIN + (row_size - LOCAL_MIN) % OVERFLOW_CONTENT_BYTES;
	return filling_last_page <= most ? filling_last_page : LOCAL_MIN;
}

static bool is_interior(int type)
{
	return type == INTERIOR_INDEX || type == INTERIOR_TABLE;
}

bool cell_parse(const unsigned char page[PAGE_BYTES], int type, size_t offset, struct cell *out)
{
	bool is_in_table = type == LEAF_TABLE || type == INTERIOR_TABLE;
	size_t next = offset + (is_interior(type) ? PAGE_NUMBER_BYTES : 0);
	uint64_t row_size = 0;
	uint64_t key = 0;

	if (type != INTERIOR_TABLE && !read_varint(page, &next, PAGE_BYTES, &row_size))
		return false;
	if (row_size > ROW_BYTES_MAX ||
	    (is_in_table && !read_varint(page, &next, PAGE_BYTES, &key)))
		return false;

	size_t local = local_size(row_size, is_in_table);
	size_t end = next + local + (local < row_size ? PAGE_NUMBER_BYTES : 0);
	if (end > PAGE_BYTES)
		return false;
	*out = (struct cell){
		.is_in_table = is_in_table,
		.key = (int64_t)key,
		.size = MAX(end - offset, CELL_BYTES_MIN),
		.row_size = row_size,
		.local = {(const char *)page + next, local},
		.overflow = local < row_size ? page_u32(page + next + local) : 0,
	};
	return true;
}

/* 0 unless it is a b-tree page. */
static size_t header_size(const unsigned char *page)
{
	if (is_interior(page[0]))
		return INTERIOR_HEADER_BYTES;
	return page[0] == LEAF_INDEX || page[0] == LEAF_TABLE ? LEAF_HEADER_BYTES : 0;
}

size_t page_cell_count(const unsigned char page[PAGE_BYTES])
{
	size_t most = (PAGE_BYTES - header_size(page)) / (2 + CELL_BYTES_MIN);

	return header_size(page) ? MIN(page_u16(page + PAGE_CELL_COUNT), most) : 0;
}

size_t page_cell_offset(const unsigned char page[PAGE_BYTES], size_t index)
{
	return page_u16(page + header_size(page) + 2 * index);
}

uint32_t page_highest_child(const unsigned char page[PAGE_BYTES])
{
	if (!is_interior(page[0]))
		return 0;

	uint32_t highest = page_u32(page + PAGE_RIGHT_CHILD);
	for (size_t i = 0; i < page_cell_count(page); i++) {
		size_t offset = page_cell_offset(page, i);

		if (offset + PAGE_NUMBER_BYTES <= PAGE_BYTES)
			highest = MAX(highest, page_u32(page + offset));
	}
	return highest;
}

bool page_is_consistent(const unsigned char page[PAGE_BYTES])
{
	size_t start = page_u16(page + PAGE_CELLS_START);
	size_t taken = page[PAGE_FRAGMENTED_BYTES];

	if (header_size(page) == 0)
		return false;
	for (size_t i = 0; i < page_cell_count(page); i++) {
		size_t offset = page_cell_offset(page, i);
		struct cell cell;

		if (offset < start || !cell_parse(page, page[0], offset, &cell))
			return false;
		taken += cell.size;
	}

	/* A free block starts with the offset of the next, which is higher, and its own size. */
	size_t lowest = start;
	for (size_t block = page_u16(page + PAGE_FIRST_FREE_BLOCK); block;
	     block = page_u16(page + block)) {
		if (block < lowest || block + CELL_BYTES_MIN > PAGE_BYTES)
			return false;
		taken += page_u16(page + block + 2);
		lowest = block + CELL_BYTES_MIN;
	}
	return start + taken == PAGE_BYTES;
}

/* Sets the types and sizes. Returns the size of the header, or 0 unless all adds up to the row. */
static size_t read_row_header(struct raw_row *row, const struct cell *cell)
{
	static const size_t integer_sizes[] = {0, 1, 2, 3, 4, 6, 8};
	const unsigned char *bytes = (const unsigned char *)cell->local.data;
	size_t offset = 0;
	size_t count = 0;
	uint64_t end;

	if (!read_varint(bytes, &offset, cell->local.size, &end) || end > cell->local.size)
		return 0;

	size_t total = end;
	for (; offset < end; count++) {
		uint64_t serial;

		if (count == RAW_COLUMNS_MAX || !read_varint(bytes, &offset, end, &serial))
			return 0;

		struct raw_column *column = &row->columns[count];
		*column = (struct raw_column){.number = serial == SERIAL_ONE};
		row->types[count] = serial == SERIAL_NULL ? 'n' : 'i';
		if (serial <= SERIAL_LARGEST_INTEGER) {
			column->size = integer_sizes[serial];
		} else if (serial >= SERIAL_FIRST_BLOB && serial / 2 <= ROW_BYTES_MAX) {
			column->size = (serial - SERIAL_FIRST_BLOB) / 2;
			row->types[count] = serial % 2 ? 't' : 'b';
		} else if (serial != SERIAL_ZERO && serial != SERIAL_ONE) {
			return 0;
		}
		total += column->size;
	}
	row->types[count] = '\0';
	return count > 0 && total == cell->row_size ? end : 0;
}

static int64_t read_integer(const unsigned char *bytes, size_t size)
{
	uint64_t value = bytes[0] & 0x80 ? UINT64_MAX : 0;

	for (size_t i = 0; i < size; i++)
		value = value << 8 | bytes[i];
	return (int64_t)value;
}

int raw_row_read(struct raw_row *row, const struct cell *cell, const struct page_source *source,
		 struct error *err)
{
	struct buffer *content = &row->content;
	size_t offset = read_row_header(row, cell);
	uint32_t next = cell->overflow;

	if (offset == 0 || cell->row_size / PAGE_BYTES > source->count)
		return 0;
	row->is_in_table = cell->is_in_table;
	row->key = cell->key;
	buffer_truncate(content, 0);
	buffer_add_span(content, cell->local);
	while (next && !content->failed && content->size < cell->row_size) {
		const unsigned char *page = source->get(source->context, next);

		if (!page)
			break;
		next = page_u32(page);

		/* Only the last page of a chain names no other. A zeroed one names none either. */
		size_t left = cell->row_size - content->size;
		if ((next == 0) != (left <= OVERFLOW_CONTENT_BYTES))
			break;
		buffer_add(content, page + PAGE_NUMBER_BYTES, MIN(left, OVERFLOW_CONTENT_BYTES));
	}
	if (content->failed)
		return error_nomem(err);

	for (size_t i = 0; row->types[i]; i++) {
		struct raw_column *column = &row->columns[i];
		bool was_read = offset + column->size <= content->size;

		if (row->types[i] == 'i' && !was_read)
			return 0;
		if (row->types[i] == 'i' && column->size)
			column->number =
				read_integer((unsigned char *)content->data + offset, column->size);
		else if (row->types[i] != 'i' && row->types[i] != 'n' && column->size == 0)
			column->bytes = span_of("");
		else if (was_read && column->size)
			column->bytes = (struct span){content->data + offset, column->size};
		offset += column->size;
	}
	return 1;
}

bool raw_row_matches(const struct raw_row *row, const char *pattern)
{
	const char *type = row->types;

	for (; *pattern; pattern++) {
		if (*pattern == '-')
			continue;
		if (*type != tolower(*pattern) && !(*type == 'n' && isupper(*pattern)))
			return false;
		type++;
	}
	return *type == '\0';
}

bool raw_column_is_whole(const struct raw_column *column)
{
	return column->bytes.size == column->size;
}

void raw_row_finish(struct raw_row *row)
{
	buffer_finish(&row->content);
}
