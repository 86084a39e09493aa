/*
 * Reading small rows of one table straight from the mapped database file. Re-ranking a query's
 * finalists through SQL spends most of its time waiting for one cache miss after another; this way
 * they can all be asked for at once.
 *
 * It only ever finds a row or gives up, on anything unusual too, and then SQL has the last word.
 */
#pragma once

#include "index/base/bytes.h"
#include "store/local/disk/database_file.h"

/* Good only while the file is whole and no checkpoint writes to it; see sql/checkpoint.h. */
struct direct {
	struct database_file *database_file;
	uint32_t root;	/* the table's first page */
	unsigned depth; /* of its leaves */
	bool has_checksums;
};

/* Finds the depth anew. The other fields are the caller's to set. */
bool direct_open(struct direct *direct);

/* The leaf page that would hold a key. Starts as {0}; seeking on to a later key is quick. */
struct direct_cursor {
	const unsigned char *leaf;
	int64_t key, last_key; /* no key in the leaf is past last_key */
	int64_t stride; /* how far apart the keys usually are, if the caller knows that it is over 1
			 */
};

/*
 * It does not touch the leaf. Prefetch several leaves in one loop: each needs a walk of the page
 * tables, and only so do those overlap.
 */
bool direct_seek(const struct direct *direct, struct direct_cursor *cursor, int64_t key);
/* Asks for the row's first `size` bytes, and some, to be fetched. */
void direct_prefetch(const struct direct_cursor *cursor, size_t size);
/* The row, unless it is missing or goes on in another page. */
struct span direct_row(const struct direct_cursor *cursor);
/* The last `size` bytes of the row, which end its last column, or NULL. They are not aligned. */
const void *direct_tail(const struct direct_cursor *cursor, size_t size);
