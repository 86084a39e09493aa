/*
 * The table of records. A record's key is where it and its vectors are stored, and changes when
 * they are rewritten or moved by a vacuum. Its version is the number of the log entry that made it.
 *
 * Everything that is read here is verified against its checksum. A damaged row can still be found
 * and listed, so that it can be removed or written again, but reading its content fails with EIO.
 */
#pragma once

#include "store/local/sql/attrs.h"
#include "store/local/sql/vectors.h"

/* All of a record's row but its id and content. */
struct record_row {
	int64_t key;
	uint64_t collection;
	uint64_t version;
	int64_t sequence;    /* its place in the order of insertion */
	int64_t fingerprint; /* of its vectors, if vecfs embedded the document; otherwise 0 */
	size_t dimension, vector_count;
	bool has_passages;
	int64_t document_size; /* -1 for no document */
	struct attrs attrs;    /* the size is that of its file in records/ */
	bool is_damaged;       /* nothing above can be trusted */
};

/*
 * These start queries of one collection's records, whose rows record_row_read reads. A span must
 * last as long as the query.
 */
struct sql record_select_by_id(struct db *db, uint64_t collection, struct span first_id);
struct sql record_select_by_fingerprint(struct db *db, uint64_t collection, int64_t fingerprint,
					struct span first_id);
struct sql record_select_by_ino(struct db *db, uint64_t collection);
struct record_row record_row_read(const struct sql *sql);

/*
 * The same for filling a cache. They leave out the attributes but for the inode number, since the
 * others would take a tenth of a load's time.
 */
struct sql record_select_headers(struct db *db, uint64_t collection, uint64_t after_ino);
struct sql record_select_header(struct db *db, int64_t key, uint64_t version);
struct record_row record_header_read(const struct sql *sql);
uint64_t record_header_ino(const struct sql *sql);

/* The id in the current row of any of those queries. */
struct span record_row_id(const struct sql *sql);

/* All the columns of a row, in order. Format 1 has no `sequence`; schema.c explains its stand-in.
 */
#define RECORD_PLACES                                                                              \
	"VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ifnull(?13, ?3 - (1 << 47)),"  \
	" ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21, ?22, ?23, ?24, ?25, ?26)"
/* Starts a query whose one row has these columns, for record_row_read to verify. */
struct sql record_select_unstored(struct db *db, const struct value *columns);

/* How many keys of the vector table it takes. */
int64_t record_row_vector_keys(const struct record_row *stored);

/* Puts the record's name in front of the message of an EIO, and returns `rc`. */
int record_name_in_error(struct span id, int rc, struct error *err);
/* Fails with EIO, and says that a part of the record is damaged and what to do. */
int record_damaged(struct span id, const char *part, struct error *err);

/* Each returns 1 if there is one, and 0 if not. */
int record_find(struct db *db, uint64_t collection, struct span id, struct record_row *out,
		struct error *err);
/*
 * For a row that was found through an index: EIO if the damage is in the index. That may lead to
 * some other, sound record, which nobody must remove by mistake.
 */
int record_confirm_indexed(struct db *db, const struct record_row *row, struct error *err);
/* EIO if the index of ids is damaged next to where `id` belongs, so that it may hide a record. */
int record_confirm_absent(struct db *db, uint64_t collection, struct span id, struct error *err);
/* By the short form of its id (name.h), which it then sets `id` to in full. */
int record_find_short(struct db *db, uint64_t collection, const char *short_form,
		      struct record_row *out, struct buffer *id, struct error *err);
/* The record of any collection with the lowest key above `key`. Sets `id`, unless that is NULL. */
int record_after_key(struct db *db, int64_t key, struct record_row *out, struct buffer *id,
		     struct error *err);

/* A record's text. A part is absent if it was not asked for. Starts as {0}. */
struct record_text {
	struct span metadata, uri, document;
	struct sql sql; /* which owns the bytes */
};

/* Reads the record at `key`, whose id is only for messages. It copies nothing. */
int record_text_read(struct record_text *text, struct db *db, int64_t key, struct span id,
		     unsigned parts, struct error *err);
void record_text_finish(struct record_text *text);

/*
 * Sets those parts of `record`. With PART_VECTORS, `digests` (may be NULL) gets an array to free.
 */
int record_load(struct db *db, const struct record_row *stored, unsigned parts,
		struct record *record, struct digest **digests, struct error *err);
/* Fills an empty draft with all of the record. */
int record_load_draft(struct draft *draft, struct db *db, const struct record_row *stored,
		      struct error *err);

/* These touch the record's row alone. The document's size is taken from `record`. */
int record_insert(struct db *db, const struct record_row *stored, const struct record *record,
		  struct error *err);
int record_delete(struct db *db, int64_t key, struct error *err);
/* Stores the metadata, with the version and the attributes that the row now has. */
int record_save_metadata(struct db *db, const struct record_row *stored, struct span id,
			 struct span metadata, bool is_resized, struct error *err);
int record_save_attrs(struct db *db, int64_t key, const struct attrs *attrs, struct error *err);
/* Deletes all of a collection's records, and their vectors. */
int record_delete_all(struct db *db, uint64_t collection, struct error *err);
/* Deletes the record's vectors, even if its row is too damaged to say how many there are. */
int record_delete_vectors(struct db *db, const struct record_row *stored, struct error *err);
