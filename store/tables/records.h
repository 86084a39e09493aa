/*
 * The table of records. A record's key is where it and its vectors are stored, and changes when
 * they are rewritten or moved by a vacuum. Its version is the number of the log entry that made it.
 */
#pragma once

#include "store/tables/attrs.h"
#include "store/tables/vectors.h"

/* All of a record's row but its id and content. */
struct stored {
	int64_t key;
	uint64_t version;
	struct attrs attrs; /* the size is that of its file in records/ */
	size_t dimension, vector_count;
	bool has_passages;
	int64_t document_size; /* -1 for no document */
};

/* Starts a query whose rows stored_from_row reads. Column STORED_ID is the id. */
#define STORED_COLUMNS                                                                             \
	ATTR_COLUMNS ", size, key, version, dimension, vectors, has_passages,"                     \
		     " ifnull(length(document), -1), id"
#define SELECT_STORED "SELECT " STORED_COLUMNS " FROM records "
#define STORED_ID (ATTR_COUNT + 7)

struct stored stored_from_row(const struct sql *sql);
/* How many keys of the vector table it takes. */
int64_t stored_vector_keys(const struct stored *stored);

/* Each returns 1 if there is one, and 0 if not. */
int record_find(struct db *db, uint64_t collection, struct span id, struct stored *out,
		struct error *err);
/* Sets `id`, even if there is no such record, unless the name is then a shortened one. */
int record_find_name(struct db *db, uint64_t collection, const char *name, struct stored *out,
		     struct buffer *id, struct error *err);
/* The record that an editor makes by adding "~" to the id's path, or to its shortened name. */
int record_find_backup(struct db *db, uint64_t collection, struct span id, struct stored *out,
		       struct error *err);

/* Which parts record_load reads, beside the id. */
enum {
	LOAD_METADATA = 1,
	LOAD_URI = 2,
	LOAD_DOCUMENT = 4,
	LOAD_VECTORS = 8,
	LOAD_ALL = 15,
	/* Damaged vectors are left out, so that a write can mend the record. */
	LOAD_TO_REPLACE = 16,
};

/*
 * Sets those parts of `record`. With LOAD_VECTORS, `digests` (may be NULL) gets an array to free.
 */
int record_load(struct db *db, const struct stored *stored, unsigned parts, struct record *record,
		struct digest **digests, struct error *err);
/* Appends the canonical form, without a line break. */
int record_print(struct db *db, const struct stored *stored, struct buffer *out, struct error *err);

/* These touch the record's row alone. */
int record_insert(struct db *db, uint64_t collection, const struct stored *stored,
		  const struct record *record, struct error *err);
int record_delete(struct db *db, int64_t key, struct error *err);
int record_save_attrs(struct db *db, int64_t key, const struct attrs *attrs, struct error *err);
