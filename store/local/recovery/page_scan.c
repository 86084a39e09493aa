/*
 * Deleted rows do not turn up here, for three reasons. Free pages and the unused parts of pages are
 * wiped in the database file. Pages that the pointer map calls free, and those past the end of the
 * database, are passed over all the same. And in the -wal file, whose pages are not wiped, only the
 * cells that a page lists are read.
 */
#include "store/local/recovery/page_scan.h"

#include <sys/param.h>

#define PAGES_BETWEEN_REPORTS 256
/* The roots of the tables and indexes are all among the first pages. */
#define ROOT_PAGES_MAX 16

/* What a page is, in the pointer map. */
enum {
	MAPPED_ROOT = 1,
	MAPPED_FREE = 2,
	MAPPED_CHILD = 5,
};

struct scan {
	struct page_reader *reader;
	struct row_visitor visitor;
	struct raw_row row;
	struct read_page page; /* a copy, since overflow pages pass through the reader's cache */
};

static const unsigned char *get_overflow_page(void *reader, uint32_t number)
{
	const struct read_page *page = page_reader_get(reader, number);

	return page ? page->bytes : NULL;
}

/* 0 if the pointer map does not say. */
static int mapped_type(struct page_reader *reader, uint32_t number)
{
	uint32_t map_number = page_pointer_map(number);
	const struct read_page *map = page_reader_get(reader, map_number);

	if (!map || number <= map_number)
		return 0;

	const unsigned char *entry =
		map->bytes + (size_t)(number - map_number - 1) * POINTER_MAP_ENTRY_BYTES;
	bool has_parent = page_u32(entry + 1) != 0;
	return entry[0] == MAPPED_FREE && has_parent ? 0 : entry[0];
}

/* Returns the size of the cell if it held a row, and otherwise 0. */
static int visit_cell(struct scan *scan, int type, size_t offset, struct error *err)
{
	struct page_source source = {get_overflow_page, scan->reader,
				     page_reader_count(scan->reader)};
	struct cell cell;

	if (type == INTERIOR_TABLE || !cell_parse(scan->page.bytes, type, offset, &cell))
		return 0;

	int rc = raw_row_read(&scan->row, &cell, &source, err);
	if (rc > 0)
		rc = scan->visitor.visit(scan->visitor.context, &scan->row, err);
	return rc > 0 ? (int)cell.size : rc;
}

static int visit_listed_cells(struct scan *scan, struct error *err)
{
	const unsigned char *page = scan->page.bytes;
	int rc = 0;

	for (size_t i = 0; rc >= 0 && i < page_cell_count(page); i++)
		rc = visit_cell(scan, page[0], page_cell_offset(page, i), err);
	return rc;
}

/* For a page whose header is damaged: tries each offset as the start of a table's row. */
static int carve_cells(struct scan *scan, struct error *err)
{
	int rc = 0;

	/* A cell starts with the size of its row, which is never 0. */
	for (size_t offset = LEAF_HEADER_BYTES; rc >= 0 && offset < PAGE_BYTES;
	     offset += MAX(rc, 1))
		rc = scan->page.bytes[offset] ? visit_cell(scan, LEAF_TABLE, offset, err) : 0;
	return rc;
}

/* Returns 1 if the page is damaged. */
static int scan_page(struct scan *scan, uint32_t number, struct error *err)
{
	const struct read_page *page = &scan->page;
	int type = mapped_type(scan->reader, number);

	scan->page = *page_reader_get(scan->reader, number);
	if (type == MAPPED_FREE || number == LOCK_PAGE)
		return 0;
	if (number == page_pointer_map(number))
		return page->had_read_error || page->bytes[0] == 0;

	bool is_broken =
		(type == MAPPED_ROOT || type == MAPPED_CHILD) && !page_is_consistent(page->bytes);
	int rc = visit_listed_cells(scan, err);
	if (rc >= 0 && is_broken && !page->is_from_wal)
		rc = carve_cells(scan, err);
	return rc < 0 ? rc : is_broken || page->had_read_error;
}

int page_scan(struct page_reader *reader, struct row_visitor visitor, struct error *err)
{
	struct scan scan = {.reader = reader, .visitor = visitor};
	const struct read_page *first = page_reader_get(reader, 1);
	uint32_t count = page_reader_count(reader);
	uint32_t stated = page_reader_stated_count(reader);
	uint32_t last = stated < ROOT_PAGES_MAX ? count : MIN(stated, count);
	int damaged = first && memcmp(first->bytes, SQLITE_MAGIC, sizeof(SQLITE_MAGIC)) != 0;
	int rc = 0;

	for (uint32_t number = 2; rc >= 0 && number <= last; number++) {
		if (visitor.progress && number % PAGES_BETWEEN_REPORTS == 0)
			visitor.progress(visitor.context, number, last);
		rc = scan_page(&scan, number, err);
		damaged += rc > 0;
		/* Then it is the count in page 1 that is damaged. */
		if (number != page_pointer_map(number) &&
		    page_highest_child(scan.page.bytes) > last)
			last = count;
	}
	raw_row_finish(&scan.row);
	return rc < 0 ? rc : damaged;
}
