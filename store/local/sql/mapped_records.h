/*
 * Reading the text of hits straight from the mapped database file; see checkpoint.h. A row changes
 * under its key, but each change of its text gives it a new version. So a row that has the version
 * wanted has the right text, and for any other SQL has the last word.
 */
#pragma once

#include "index/base/arena.h"
#include "store/local/sql/records.h"

struct mapped_records;

/* Leaves *out NULL in format 1, whose rows have other columns. Release it with free. */
int mapped_records_create(struct db *db, struct mapped_records **out, struct error *err);
/* Call it whenever the file has changed. Returns whether the table can be read. */
bool mapped_records_refresh(struct mapped_records *table);

#define MAPPED_TEXTS_MAX 16

/* A record whose text is wanted. The caller sets the first two. */
struct mapped_text {
	int64_t key;
	uint64_t version;
	bool is_found;
	struct span metadata, uri, document; /* verified; absent if not asked for */
};

/*
 * Reads those `parts` of up to MAPPED_TEXTS_MAX records into `arena`, waiting for all their cache
 * misses at once. `stride` is how far apart the collection's keys usually are.
 */
void mapped_records_read(const struct mapped_records *table, struct mapped_text *texts,
			 size_t count, int64_t stride, unsigned parts, struct arena *arena);
