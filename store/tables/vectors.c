#include "store/tables/vectors.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "vectors are stored as in memory");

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

static int read_pieces(struct sql *sql, size_t dimension, float *out, struct range *passage,
		       struct digest *digest, struct error *err)
{
	for (int64_t piece = 0; piece < vector_keys(dimension); piece++) {
		size_t start = piece_start(dimension, piece);
		size_t size = piece_bytes(dimension, piece);
		int rc = sql_step(sql, err);

		if (rc < 0)
			return rc;
		struct span bytes = rc ? sql_span(sql, 0) : (struct span){0};
		if (!bytes.data || bytes.size != size)
			return error_set(err, EIO,
					 "a vector is damaged; unmount and run vecfs check");
		memcpy(out + start, bytes.data, size);
		if (piece == 0 && passage)
			*passage = (struct range){(uint32_t)sql_int(sql, 1),
						  (uint32_t)sql_int(sql, 2)};
		if (piece == 0 && digest) {
			*digest = (struct digest){0};
			if ((bytes = sql_span(sql, 3)).size == sizeof(*digest))
				memcpy(digest, bytes.data, sizeof(*digest));
		}
	}
	return 0;
}

int vectors_load(struct db *db, int64_t key, size_t dimension, size_t count, float *out,
		 struct range *passages, struct digest *digests, struct error *err)
{
	SQL(sql, db,
	    passages || digests ? "SELECT piece, passage_start, passage_end, digest FROM vectors"
				  " WHERE key >= ? AND key < ?"
				: "SELECT piece FROM vectors WHERE key >= ? AND key < ?",
	    INT(key), INT(key + (int64_t)count * vector_keys(dimension)));
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < count; i++)
		rc = read_pieces(&sql, dimension, out + i * dimension,
				 passages ? passages + i : NULL, digests ? digests + i : NULL, err);
	return rc;
}

static bool copy_piece(const struct direct_cursor *cursor, size_t dimension, int64_t piece,
		       float *out)
{
	size_t size = piece_bytes(dimension, piece);
	const void *bytes = direct_tail(cursor, size);

	if (bytes)
		memcpy(out + piece_start(dimension, piece), bytes, size);
	return bytes;
}

bool vector_load_directly(const struct direct *table, int64_t key, size_t dimension, float *out)
{
	struct direct_cursor cursor = {0};

	for (int64_t piece = 0; piece < vector_keys(dimension); piece++)
		if (!direct_seek(table, &cursor, key + piece) ||
		    !copy_piece(&cursor, dimension, piece, out))
			return false;
	return true;
}

bool vector_load_prefetched(const struct prefetched *prefetched, int64_t key, size_t dimension,
			    float *out)
{
	const struct direct_cursor *next = prefetched->cursors, *end = next + prefetched->count;

	while (next < end && next->key != key)
		next++;
	for (int64_t piece = 0; piece < vector_keys(dimension); piece++, next++)
		if (next == end || next->key != key + piece ||
		    !copy_piece(next, dimension, piece, out))
			return false;
	return true;
}

int vectors_fetch(struct db *db, const struct direct *table, int64_t key, size_t dimension,
		  size_t count, float *out, struct error *err)
{
	size_t done = 0;

	while (table && done < count &&
	       vector_load_directly(table, key + (int64_t)done * vector_keys(dimension), dimension,
				    out + done * dimension))
		done++;
	return done == count ? 0 : vectors_load(db, key, dimension, count, out, NULL, NULL, err);
}

/* In two rounds, since a page's header has to arrive before it can tell where the row is. */
void vectors_prefetch(const struct direct *table, const int64_t *keys, size_t count,
		      size_t dimension, struct prefetched *out)
{
	struct direct_cursor *cursors = out->cursors;
	int64_t pieces = vector_keys(dimension);
	size_t size = piece_bytes(dimension, 0);
	size_t found = 0;

	for (size_t i = 0; i < count; i++) {
		struct direct_cursor cursor = {0};

		for (int64_t piece = 0; piece < pieces && found < PREFETCHED_PIECES_MAX; piece++)
			if (direct_seek(table, &cursor, keys[i] + piece))
				cursors[found++] = cursor;
	}
	for (size_t i = 0; i < found; i++)
		direct_prefetch(&cursors[i], size);
	out->count = found;
}

int vector_by_digest(struct db *db, const struct digest *digest, size_t dimension, float *out,
		     struct error *err)
{
	struct span bytes = {(const char *)digest, sizeof(*digest)};
	int64_t key;
	int rc = sql_number(db, &key, err, "SELECT key FROM vectors WHERE digest = ?", BLOB(bytes));

	if (rc <= 0 || (rc = vectors_load(db, key, dimension, 1, out, NULL, NULL, err)) < 0)
		return rc;
	return 1;
}

static int insert_vector(struct db *db, int64_t key, size_t dimension, const float *vector,
			 const struct range *passage, const struct digest *digest,
			 struct error *err)
{
	int rc = 0;

	for (int64_t piece = 0; rc == 0 && piece < vector_keys(dimension); piece++) {
		size_t start = piece_start(dimension, piece);
		size_t size = piece_bytes(dimension, piece);
		struct span bytes = {(const char *)(vector + start), size};
		struct span made_from = {piece == 0 ? (const char *)digest : NULL, sizeof(*digest)};

		if (piece == 0 && passage)
			rc = sql_run(db, err, "INSERT INTO vectors VALUES (?, ?, ?, ?, ?)",
				     INT(key), INT(passage->start), INT(passage->end),
				     BLOB(made_from), BLOB(bytes));
		else
			rc = sql_run(db, err, "INSERT INTO vectors VALUES (?, NULL, NULL, ?, ?)",
				     INT(key + piece), BLOB(made_from), BLOB(bytes));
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

int vectors_delete(struct db *db, int64_t key, int64_t keys, struct error *err)
{
	return sql_run(db, err, "DELETE FROM vectors WHERE key >= ? AND key < ?", INT(key),
		       INT(key + keys));
}
