/*
 * The pages of a database as its last commit left them, from the file and its -wal file. It reads
 * without SQLite, writes nothing, and goes on past whatever the disk cannot deliver.
 */
#pragma once

#include "index/base/bytes.h"
#include "store/local/disk/page.h"

#define SQLITE_MAGIC "SQLite format 3"

struct page_reader;

/* What was wrong with the files. */
struct page_faults {
	uint32_t missing_pages;	 /* that should be there, past the end of the file */
	uint32_t damaged_frames; /* of the -wal file, before its last commit */
};

struct read_page {
	uint32_t number;
	bool is_from_wal;
	bool had_read_error; /* the sectors that could not be read are zeros */
	unsigned char bytes[PAGE_BYTES];
};

int page_reader_open(const char *path, struct page_reader **out, struct error *err);
void page_reader_close(struct page_reader *reader);

uint32_t page_reader_count(const struct page_reader *reader);
/* What page 1 says that the count is, which may itself be damaged. */
uint32_t page_reader_stated_count(const struct page_reader *reader);
struct page_faults page_reader_faults(const struct page_reader *reader);
/* NULL if there is no page of that number. The result is valid until the next call. */
const struct read_page *page_reader_get(struct page_reader *reader, uint32_t number);
