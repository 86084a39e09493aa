/*
 * The table of vectors. A vector is cut into pieces of about a kilobyte under consecutive keys, so
 * that pages fill well whatever the dimension, and a record's vectors follow each other from its
 * own key. The first piece of a vector also holds its checksum, its passage and its digest.
 * Every read verifies the checksum.
 */
#pragma once

#include "store/format/record.h"
#include "store/local/disk/direct.h"
#include "store/local/sql/db.h"

#define PIECE_VALUES_MAX 250
#define PREFETCHED_PIECES_MAX 96
#define DAMAGED_RECORD_ADVICE "remove the record or write it again, and run vecfs check"

/* Of the text that one of our embedders made a vector from; all zeros for any other vector. */
struct digest {
	unsigned char bytes[16];
};

/* The leaves of the pieces that were last sent for. Good for as long as their table is. */
struct prefetched {
	const struct direct *table;
	size_t count;
	struct direct_cursor cursors[PREFETCHED_PIECES_MAX];
};

/* How many keys one vector takes. */
int64_t vector_keys(size_t dimension);

/* Reads `count` vectors, and their passages and digests where those are not NULL. */
int vectors_load(struct db *db, int64_t key, size_t dimension, size_t count, float *out,
		 struct range *passages, struct digest *digests, struct error *err);
/* Reads the vectors alone, without SQL if `table` is not NULL and has them. */
int vectors_fetch(struct db *db, const struct direct *table, int64_t key, size_t dimension,
		  size_t count, float *out, struct error *err);
/* Reads one vector without SQL, or returns false. */
bool vector_load_directly(const struct direct *table, int64_t key, size_t dimension, float *out);
/* Asks for the vectors at these keys to be brought into the processor's cache together. */
void vectors_prefetch(const struct direct *table, const int64_t *keys, size_t count,
		      size_t dimension, struct prefetched *out);
/* Reads one of those vectors without seeking it again, or returns false. */
bool vector_load_prefetched(const struct prefetched *prefetched, int64_t key, size_t dimension,
			    float *out);
/* 1 with the vector that was made from this text, 0 if there is none that is sound. */
int vector_by_digest(struct db *db, const struct digest *digest, size_t dimension, float *out,
		     struct error *err);

/* `digests` may be NULL. */
int vectors_insert(struct db *db, int64_t key, const struct record *record,
		   const struct digest *digests, struct error *err);
/* Copies whatever pieces there are, with no checksum, so that they stay marked as damaged. */
int vectors_copy_damaged(struct db *from, struct db *to, int64_t key, int64_t end,
			 struct error *err);
int vectors_delete(struct db *db, int64_t key, int64_t keys, struct error *err);
