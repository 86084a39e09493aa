#include "store/local/sql/totals.h"

#include "store/entries.h"
#include "store/local/sql/vectors.h"

#include <sys/param.h>

#define SAMPLED_ROWS 32
/* Beside its text or its values: a row's other columns, and its entries in the indexes. */
#define RECORD_ROW_BYTES 115
#define VECTOR_ROW_BYTES 22

int totals_of_collection(struct db *db, uint64_t collection, struct collection_totals *out,
			 struct error *err)
{
	SQL(sql, db,
	    "SELECT count(*), sum(vectors), sum(size), max(ino),"
	    " (SELECT max(seq) FROM log WHERE collection = ?1),"
	    " (SELECT count(*) FROM records WHERE collection = ?1 AND id >= x'')"
	    " FROM records WHERE collection = ?1",
	    INT(collection));
	int rc = sql_step(&sql, err);

	if (rc < 0)
		return rc;
	*out = (struct collection_totals){
		/* Either index may have lost records. A scan of the one that has then comes up
		   short. */
		.records = (uint64_t)MAX(sql_int(&sql, 0), sql_int(&sql, 5)),
		.lacks_ids = sql_int(&sql, 5) < sql_int(&sql, 0),
		.vectors = (uint64_t)sql_int(&sql, 1),
		.bytes = (uint64_t)sql_int(&sql, 2),
		.last_ino = (uint64_t)sql_int(&sql, 3),
		.last_log_seq = (uint64_t)sql_int(&sql, 4),
	};
	return 0;
}

/* With its share of the gap at the end of a page, which grows with the rows up to half a page. */
static double space_of_rows(double count, double bytes_each)
{
	const double half_page = 4096;
	double packed = MIN(bytes_each, half_page);

	return count * (bytes_each + packed * packed / (3 * half_page));
}

/*
 * The size of the records as JSON is known. A sample, spread evenly over the inode numbers, tells
 * what share of that is text. An id counts twice, since an index has it too.
 */
int totals_estimate_space(struct db *db, uint64_t collection,
			  const struct collection_totals *totals, size_t dimension, uint64_t *out,
			  struct error *err)
{
	SQL(sql, db,
	    "WITH RECURSIVE steps (step, first, last) AS (SELECT 0,"
	    "  (SELECT min(ino) FROM records WHERE collection = ?1),"
	    "  (SELECT max(ino) FROM records WHERE collection = ?1)"
	    " UNION ALL SELECT step + 1, first, last FROM steps WHERE step < ?2)"
	    " SELECT sum(size), sum(2 * length(id) + ifnull(length(metadata), 0) +"
	    "  ifnull(length(uri), 0) + ifnull(length(document), 0))"
	    " FROM records WHERE key IN (SELECT (SELECT key FROM records WHERE collection = ?1"
	    "  AND ino >= first + (last - first) * step / ?2 ORDER BY ino LIMIT 1) FROM steps)",
	    INT(collection), INT(SAMPLED_ROWS - 1));
	int rc = sql_step(&sql, err);

	if (rc < 0)
		return rc;

	double text_share = (double)sql_int(&sql, 1) / (double)MAX(sql_int(&sql, 0), 1);
	double text_each = text_share * (double)totals->bytes / (double)MAX(totals->records, 1);
	double pieces = (double)MAX(vector_keys(dimension), 1);
	double piece_bytes = (double)(dimension * sizeof(float)) / pieces;

	*out = (uint64_t)(space_of_rows((double)totals->records, text_each + RECORD_ROW_BYTES) +
			  space_of_rows((double)totals->vectors * pieces,
					piece_bytes + VECTOR_ROW_BYTES));
	return 0;
}

int totals_last_version(struct db *db, uint64_t collection, uint64_t *out, struct error *err)
{
	int64_t version;
	int rc = sql_number(db, &version, err,
			    "SELECT max(version) FROM records WHERE collection = ?",
			    INT(collection));

	*out = (uint64_t)version;
	return MIN(rc, 0);
}

int totals_last_ino_and_key(struct db *db, uint64_t *ino, int64_t *key, struct error *err)
{
	SQL(sql, db,
	    "SELECT (SELECT max(ino) FROM entries WHERE ino < ?),"
	    " max((SELECT ifnull(max(key), 0) FROM records),"
	    " (SELECT ifnull(max(key), 0) FROM vectors))",
	    INT(INO_DERIVED));
	int rc = sql_step(&sql, err);

	if (rc < 0)
		return rc;
	*ino = (uint64_t)sql_int(&sql, 0);
	*key = sql_int(&sql, 1);
	return 0;
}

int totals_of_records(struct db *db, uint64_t *out, struct error *err)
{
	int64_t count;
	int rc = sql_number(db, &count, err, "SELECT count(*) FROM main.records");

	*out = (uint64_t)count;
	return MIN(rc, 0);
}

int totals_of_directories(struct db *db, uint64_t *tenants, uint64_t *databases,
			  uint64_t *collections, struct error *err)
{
	SQL(sql, db, "SELECT sum(kind = ?), sum(kind = ?), sum(kind = ?) FROM entries",
	    INT(KIND_TENANT), INT(KIND_DATABASE), INT(KIND_COLLECTION));
	int rc = sql_step(&sql, err);

	if (rc < 0)
		return rc;
	*tenants = (uint64_t)sql_int(&sql, 0);
	*databases = (uint64_t)sql_int(&sql, 1);
	*collections = (uint64_t)sql_int(&sql, 2);
	return 0;
}

int totals_has_ino(struct db *db, uint64_t collection, uint64_t ino, struct error *err)
{
	int64_t taken;
	int rc = sql_number(
		db, &taken, err,
		"SELECT EXISTS (SELECT 1 FROM records WHERE collection = ?1 AND ino = ?2)"
		" OR EXISTS (SELECT 1 FROM entries WHERE ino = ?2)",
		INT(collection), INT(ino));

	return rc < 0 ? rc : taken != 0;
}
