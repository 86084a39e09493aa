/*
 * Reads rows out of SQLite's b-tree pages, each page by itself, without following any tree. The
 * bytes may be anything. https://sqlite.org/fileformat2.html has the layout.
 */
#pragma once

#include "index/base/bytes.h"
#include "store/local/disk/page.h"

#define RAW_COLUMNS_MAX 32

/* One cell of a page, which holds the start of a row. */
struct cell {
	bool is_in_table; /* rather than in an index, or a table without row ids */
	int64_t key;	  /* if it is in a table */
	size_t size;	  /* in the page */
	size_t row_size;
	struct span local; /* the part of the row that is in the page */
	uint32_t overflow; /* the page where the row goes on, or 0 */
};

/* Reads the cell at `offset` as one of a page of that type. Returns false if it cannot be one. */
bool cell_parse(const unsigned char page[PAGE_BYTES], int type, size_t offset, struct cell *out);

/* How many cells the header lists; 0 unless it is that of a b-tree page. Not for page 1. */
size_t page_cell_count(const unsigned char page[PAGE_BYTES]);
size_t page_cell_offset(const unsigned char page[PAGE_BYTES], size_t index);
/* The highest page number that an interior page points to; 0 for any other page. */
uint32_t page_highest_child(const unsigned char page[PAGE_BYTES]);
/* Whether it is a b-tree page whose cells and free blocks add up to the room that they are in. */
bool page_is_consistent(const unsigned char page[PAGE_BYTES]);

struct raw_column {
	int64_t number;	   /* 0 unless it is an integer */
	size_t size;	   /* of a blob or a text */
	struct span bytes; /* absent for NULL, and if they were not read */
};

/* Starts as {0}, and can be used for one row after another. */
struct raw_row {
	bool is_in_table;
	int64_t key;
	/* A letter for each column: n for NULL, i for an integer, b for a blob and t for a text. */
	char types[RAW_COLUMNS_MAX + 1];
	struct raw_column columns[RAW_COLUMNS_MAX];
	struct buffer content; /* which the columns point into */
};

/* Gives the pages of overflow chains. */
struct page_source {
	/* NULL if there is no such page. The last result may become invalid. */
	const unsigned char *(*get)(void *context, uint32_t number);
	void *context;
	uint32_t count; /* of all pages, which no chain is longer than */
};

/*
 * Reads the row of a cell, as far as its overflow chain is unbroken. Returns 1, or 0 if the cell
 * holds no row that a store could have.
 */
int raw_row_read(struct raw_row *row, const struct cell *cell, const struct page_source *source,
		 struct error *err);
/* Whether the types are those of `pattern`. A capital allows NULL too, and a dash is skipped. */
bool raw_row_matches(const struct raw_row *row, const char *pattern);
/* Whether the column is NULL, or all its bytes were read. */
bool raw_column_is_whole(const struct raw_column *column);
void raw_row_finish(struct raw_row *row);
