/*
 * The table of vectors. A vector is cut into pieces of about a kilobyte under consecutive keys, so
 * that pages fill well whatever the dimension, and a record's vectors follow each other from its
 * own key. The first piece of a vector also holds its checksum, its passage and its digest.
 * Every read verifies the checksum.
 */
#pragma once

#include "store/format/draft.h"
#include "store/local/sql/db.h"

#define PIECE_VALUES_MAX 250
#define DAMAGED_RECORD_ADVICE "remove the record or write it again, and run vecfs check"

/* The table as it lies in the mapped database file, to be read without SQL; see reader_go_direct.
 */
struct mapped_vectors;

int mapped_vectors_create(struct db *db, struct mapped_vectors **out, struct error *err);
/* Call it whenever the file has changed. Returns whether the table can be read. */
bool mapped_vectors_refresh(struct mapped_vectors *table);
void mapped_vectors_destroy(struct mapped_vectors *table);

/* Where the vectors are that were last prefetched. Clear it when their reader ends. */
struct prefetched;

/* NULL if memory is short. Release it with free. */
struct prefetched *prefetched_create(void);
void prefetched_clear(struct prefetched *prefetched);

/* How many keys one vector takes. */
int64_t vector_keys(size_t dimension);

/* Reads `count` vectors, and their passages and digests where those are not NULL. */
int vectors_load(struct db *db, int64_t key, size_t dimension, size_t count, float *out,
		 struct range *passages, struct digest *digests, struct error *err);
/* Reads the vectors alone, without SQL if `table` is not NULL and has them. */
int vectors_fetch(struct db *db, const struct mapped_vectors *table, int64_t key, size_t dimension,
		  size_t count, float *out, struct error *err);
/* Reads one vector without SQL, or returns false. */
bool vector_load_directly(const struct mapped_vectors *table, int64_t key, size_t dimension,
			  float *out);
/* Asks for the vectors at these keys to be brought into the processor's cache together. */
void vectors_prefetch(const struct mapped_vectors *table, const int64_t *keys, size_t count,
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
