#include "store/local/sql/vectors.h"

#include "store/local/disk/direct.h"
#include "store/local/sql/checksum.h"

#include <stdlib.h>

#define PREFETCHED_PIECES_MAX 96
/* Asked for all at once, most would be dropped or evicted, so a vector is asked for this many
 * ahead. */
#define VECTORS_AHEAD 2

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "vectors are stored as in memory");

struct mapped_vectors {
	struct direct direct;
};

struct prefetched {
	const struct mapped_vectors *table;
	size_t count;
	struct direct_cursor cursors[PREFETCHED_PIECES_MAX]; /* one for each piece */
};

int mapped_vectors_create(struct db *db, struct mapped_vectors **out, struct error *err)
{
	int64_t root;
	int rc = sql_number(db, &root, err,
			    "SELECT rootpage FROM main.sqlite_schema WHERE name = 'vectors'");

	if (rc < 0)
		return rc;
	*out = malloc(sizeof(**out));
	if (!*out)
		return error_nomem(err);
	(*out)->direct = (struct direct){.database_file = db->database_file,
					 .root = (uint32_t)root,
					 .has_checksums = db->has_checksums};
	return 0;
}

bool mapped_vectors_refresh(struct mapped_vectors *table)
{
	return table && direct_open(&table->direct);
}

void mapped_vectors_destroy(struct mapped_vectors *table)
{
	free(table);
}

struct prefetched *prefetched_create(void)
{
	struct prefetched *prefetched = malloc(sizeof(*prefetched));

	prefetched_clear(prefetched);
	return prefetched;
}

void prefetched_clear(struct prefetched *prefetched)
{
	if (prefetched)
		prefetched->count = 0;
}

int64_t vector_keys(size_t dimension)
{
	return (int64_t)((dimension + PIECE_VALUES_MAX - 1) / PIECE_VALUES_MAX);
}

/* Where a piece starts within its vector; the pieces are as equal as they can be. */
static size_t piece_start(size_t dimension, int64_t piece)
{
	/* In 32 bits, which some processors divide several times faster. */
	return (uint32_t)dimension * (uint32_t)piece / (uint32_t)vector_keys(dimension);
}

static size_t piece_bytes(size_t dimension, int64_t piece)
{
	return (piece_start(dimension, piece + 1) - piece_start(dimension, piece)) * sizeof(float);
}

static int32_t passage_checksum(int64_t key, struct range passage, struct span digest)
{
	return CHECKSUM(digest, key, passage.start, passage.end);
}

/* Reads the passage and the digest of a first piece. Returns false if they are damaged. */
static bool read_passage(const struct sql *sql, int64_t key, struct range *passage,
			 struct digest *digest)
{
	struct range range = {(uint32_t)sql_int(sql, 2), (uint32_t)sql_int(sql, 3)};
	struct span bytes = sql_span(sql, 4);

	if (passage)
		*passage = range;
	if (digest)
		*digest = (struct digest){0};
	if (digest && bytes.size == sizeof(*digest))
		memcpy(digest, bytes.data, sizeof(*digest));
	return (!passage && !bytes.data) ||
	       checksum_matches(sql, 5, passage_checksum(key, range, bytes));
}

static int read_vector(struct sql *sql, int64_t key, size_t dimension, float *out,
		       struct range *passage, struct digest *digest, struct error *err)
{
	uint32_t checksum = 0;
	bool sound = true;

	for (int64_t piece = 0; sound && piece < vector_keys(dimension); piece++) {
		size_t size = piece_bytes(dimension, piece);
		int rc = sql_step(sql, err);

		if (rc < 0)
			return rc;

		struct span bytes = rc ? sql_span(sql, 0) : (struct span){0};
		sound = bytes.data && bytes.size == size;
		if (sound)
			memcpy(out + piece_start(dimension, piece), bytes.data, size);
		if (!sound || piece > 0)
			continue;
		bytes = sql_span(sql, 1);
		if (bytes.size == sizeof(checksum))
			memcpy(&checksum, bytes.data, sizeof(checksum));
		if (passage || digest)
			sound = read_passage(sql, key, passage, digest);
	}
	if (sound &&
	    (!sql->db->has_checksums || checksum == checksum_of_vector(out, dimension, key)))
		return 0;
	return error_set(err, EIO, "its vector is damaged; " DAMAGED_RECORD_ADVICE);
}

int vectors_load(struct db *db, int64_t key, size_t dimension, size_t count, float *out,
		 struct range *passages, struct digest *digests, struct error *err)
{
	SQL(sql, db,
	    passages || digests
		    ? "SELECT piece, checksum, passage_start, passage_end, digest, passage_checksum"
		      " FROM vectors WHERE key >= ? AND key < ?"
		    : "SELECT piece, checksum FROM vectors WHERE key >= ? AND key < ?",
	    INT(key), INT(key + (int64_t)count * vector_keys(dimension)));
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < count; i++)
		rc = read_vector(&sql, key + (int64_t)i * vector_keys(dimension), dimension,
				 out + i * dimension, passages ? passages + i : NULL,
				 digests ? digests + i : NULL, err);
	return rc;
}

/* The row of a first piece ends with the checksum and then the values. */
static bool copy_piece(const struct mapped_vectors *table, const struct direct_cursor *cursor,
		       size_t dimension, int64_t piece, float *out, uint32_t *checksum)
{
	size_t size = piece_bytes(dimension, piece);
	size_t checksum_size = piece == 0 && table->direct.has_checksums ? sizeof(*checksum) : 0;
	const char *bytes = direct_tail(cursor, checksum_size + size);

	if (!bytes)
		return false;
	if (checksum_size)
		memcpy(checksum, bytes, sizeof(*checksum));
	memcpy(out + piece_start(dimension, piece), bytes + checksum_size, size);
	return true;
}

static bool copy_is_sound(const struct mapped_vectors *table, int64_t key, size_t dimension,
			  const float *copy, uint32_t checksum)
{
	if (table->direct.has_checksums)
		return checksum == checksum_of_vector(copy, dimension, key);
	return !database_file_has_faulted(table->direct.database_file);
}

bool vector_load_directly(const struct mapped_vectors *table, int64_t key, size_t dimension,
			  float *out)
{
	struct direct_cursor cursor = {0};
	uint32_t checksum = 0;

	for (int64_t piece = 0; piece < vector_keys(dimension); piece++)
		if (!direct_seek(&table->direct, &cursor, key + piece) ||
		    !copy_piece(table, &cursor, dimension, piece, out, &checksum))
			return false;
	return copy_is_sound(table, key, dimension, out, checksum);
}

bool vector_load_prefetched(const struct prefetched *prefetched, int64_t key, size_t dimension,
			    float *out)
{
	const struct direct_cursor *next = prefetched->cursors, *end = next + prefetched->count;
	uint32_t checksum = 0;

	while (next < end && next->key != key)
		next++;
	for (int64_t piece = 0, pieces = vector_keys(dimension); piece < pieces; piece++, next++) {
		if (next == end || next->key != key + piece ||
		    !copy_piece(prefetched->table, next, dimension, piece, out, &checksum))
			return false;
		if (end - next > VECTORS_AHEAD * pieces)
			direct_prefetch(next + VECTORS_AHEAD * pieces, piece_bytes(dimension, 0));
	}
	return copy_is_sound(prefetched->table, key, dimension, out, checksum);
}

int vectors_fetch(struct db *db, const struct mapped_vectors *table, int64_t key, size_t dimension,
		  size_t count, float *out, struct error *err)
{
	size_t done = 0;

	while (table && done < count &&
	       vector_load_directly(table, key + (int64_t)done * vector_keys(dimension), dimension,
				    out + done * dimension))
		done++;
	return done == count ? 0 : vectors_load(db, key, dimension, count, out, NULL, NULL, err);
}

/* In passes, since a page's header has to arrive before it can tell where the row is. */
void vectors_prefetch(const struct mapped_vectors *table, const int64_t *keys, size_t count,
		      size_t dimension, struct prefetched *out)
{
	struct direct_cursor *cursors = out->cursors;
	int64_t pieces = vector_keys(dimension);
	size_t size = piece_bytes(dimension, 0);
	size_t found = 0;

	for (size_t i = 0; i < count; i++) {
		struct direct_cursor cursor = {0};

		for (int64_t piece = 0; piece < pieces && found < PREFETCHED_PIECES_MAX; piece++)
			if (direct_seek(&table->direct, &cursor, keys[i] + piece))
				cursors[found++] = cursor;
	}
	for (size_t i = 0; i < found; i++)
		__builtin_prefetch(cursors[i].leaf);
	for (size_t i = 0; i < found && i < VECTORS_AHEAD * (size_t)pieces; i++)
		direct_prefetch(&cursors[i], size);
	out->table = table;
	out->count = found;
}

int vector_by_digest(struct db *db, const struct digest *digest, size_t dimension, float *out,
		     struct error *err)
{
	struct span bytes = {(const char *)digest, sizeof(*digest)};
	int64_t key;
	int rc = sql_number(db, &key, err, "SELECT key FROM vectors WHERE digest = ?", BLOB(bytes));

	if (rc <= 0)
		return rc;

	struct digest found;
	rc = vectors_load(db, key, dimension, 1, out, NULL, &found, err);
	if (rc < 0)
		return rc == -EIO ? 0 : rc;
	return memcmp(&found, digest, sizeof(found)) == 0;
}

static int insert_vector(struct db *db, int64_t key, size_t dimension, const float *vector,
			 const struct range *passage, const struct digest *digest,
			 struct error *err)
{
	uint32_t checksum = checksum_of_vector(vector, dimension, key);
	struct span digest_bytes = {(const char *)digest, digest ? sizeof(*digest) : 0};
	struct range range = passage ? *passage : (struct range){0};
	int rc = 0;

	for (int64_t piece = 0; rc == 0 && piece < vector_keys(dimension); piece++) {
		struct span values = {(const char *)(vector + piece_start(dimension, piece)),
				      piece_bytes(dimension, piece)};
		struct span sum = {piece == 0 ? (const char *)&checksum : NULL, sizeof(checksum)};

		if (piece == 0 && (passage || digest))
			rc = sql_run(db, err, "INSERT INTO vectors VALUES (?, ?, ?, ?, ?, ?, ?)",
				     INT(key), INT(range.start), INT(range.end), BLOB(digest_bytes),
				     INT(passage_checksum(key, range, digest_bytes)), BLOB(sum),
				     BLOB(values));
		else
			rc = sql_run(db, err,
				     "INSERT INTO vectors (key, checksum, piece) VALUES (?, ?, ?)",
				     INT(key + piece), BLOB(sum), BLOB(values));
	}
	return rc;
}

int vectors_insert(struct db *db, int64_t key, const struct record *record,
		   const struct digest *digests, struct error *err)
{
	static const struct digest none;
	size_t dimension = record->dimension;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < record->vector_count; i++) {
		bool has_digest = digests && memcmp(&digests[i], &none, sizeof(none)) != 0;

		rc = insert_vector(db, key + (int64_t)i * vector_keys(dimension), dimension,
				   record->vectors + i * dimension,
				   record->has_passages ? &record->passages[i] : NULL,
				   has_digest ? &digests[i] : NULL, err);
	}
	return rc;
}

int vectors_copy_damaged(struct db *from, struct db *to, int64_t key, int64_t end,
			 struct error *err)
{
	SQL(sql, from, "SELECT key, piece FROM vectors WHERE key >= ? AND key < ?", INT(key),
	    INT(end));
	int rc;

	while ((rc = sql_step(&sql, err)) > 0) {
		rc = sql_run(to, err, "INSERT OR IGNORE INTO vectors (key, piece) VALUES (?, ?)",
			     INT(sql_int(&sql, 0)), BLOB(sql_span(&sql, 1)));
		if (rc < 0)
			break;
	}
	return rc;
}

int vectors_delete(struct db *db, int64_t key, int64_t keys, struct error *err)
{
	return sql_run(db, err, "DELETE FROM vectors WHERE key >= ? AND key < ?", INT(key),
		       INT(key + keys));
}
