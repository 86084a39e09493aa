/* The records of one answer to `get` or `query`. A page does not change once it is shared. */
#pragma once

#include "store/remote/chroma/state.h"

/* Set in the inode number of a record, whose other bits are a hash. */
#define INO_RECORD ((uint64_t)1 << (STORE_INO_BITS - 2))
/* What a record's version is a hash of. With any other parts its version is 0. */
#define PARTS_OF_VERSION (PART_METADATA | PART_URI | PART_DOCUMENT)

struct page_row {
	struct stored_record stored; /* its size and times are known only with PART_ALL */
	uint64_t hash;		     /* of its id */
	double distance;
};

struct page {
	atomic_int references;
	unsigned parts;
	struct page_row *rows;
	size_t count;

	uint64_t serial, collection;
	double asked_at;
	uint64_t position;    /* of its first row, in a walk */
	bool is_last;	      /* likewise */
	struct buffer absent; /* the hashes of ids that were asked for and are not there */
};

uint64_t hash_of_id(struct span id);

/*
 * Reads an answer, which is valid JSON, and has distances if it is that of one query. EIO unless
 * every column that was asked for is there and whole.
 */
int page_parse(struct span json, unsigned parts, bool is_query, struct page **out,
	       struct error *err);
/* Sets the info of a record that has these parts, and keeps the owner in its attrs. */
void record_describe(struct stored_record *stored, unsigned parts, uint64_t collection);

struct page *page_retain(struct page *page);
/* Takes NULL too, and leaves that. */
void page_release(struct page **page);
/* The index of the row with this id, or the count. */
size_t page_find(const struct page *page, struct span id);
/* Copies its id, its info and the parts that are asked for into an empty record. */
int page_copy_record(const struct page_row *row, unsigned parts, struct stored_record *out,
		     struct error *err);
