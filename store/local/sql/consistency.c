#include "store/local/sql/consistency.h"

#include "store/local/sql/vectors.h"

#define VECTOR_KEYS "vectors * ((dimension - 1) / " SQL_NUMBER(PIECE_VALUES_MAX) " + 1)"
#define ORPHANED_RECORDS "records WHERE collection NOT IN (SELECT ino FROM collections)"
#define ORPHANED_LOG "log WHERE collection NOT IN (SELECT ino FROM collections)"
#define PURGED_LOG "log WHERE seq <= (SELECT purged FROM collections WHERE ino = collection)"
#define ORPHANED_VECTORS                                                                           \
	"vectors WHERE key >= ifnull((SELECT r.key + " VECTOR_KEYS " FROM records AS r"            \
	" WHERE r.key <= vectors.key ORDER BY r.key DESC LIMIT 1), 0)"

/* A repair never removes a record that could still be read. */
const struct consistency_rule consistency_rules[] = {
	{"SELECT count(*) FROM entries AS e WHERE ino != 1 AND NOT EXISTS (SELECT 1 FROM entries"
	 " WHERE ino = e.parent AND kind = min(e.kind - 1, 3))",
	 NULL, "entries have no directory to be in"},
	{"SELECT count(*) FROM (SELECT ino FROM (SELECT ino FROM entries WHERE kind = 3 UNION ALL"
	 " SELECT ino FROM collections) GROUP BY ino HAVING count(*) != 2)",
	 NULL, "collections have a directory or a UUID, but not both"},
	{"SELECT count(*) FROM collections AS c WHERE 2 != (SELECT count(*) FROM entries"
	 " WHERE parent = c.ino AND kind IN (4, 5))",
	 NULL, "collections lack config.json or records/"},
	{"SELECT count(*) FROM " ORPHANED_RECORDS, NULL, "records belong to no collection"},
	{"SELECT count(*) - count(DISTINCT ino) FROM (SELECT ino FROM records UNION ALL"
	 " SELECT ino FROM entries)",
	 NULL, "files share an inode number"},
	{"SELECT ifnull(sum(n), 0) FROM (SELECT count(*) AS n FROM records GROUP BY collection, version"
	 " HAVING n > 1)",
	 NULL,
	 "records share a version, so searches fail until the one that they name is written again"},
	{"SELECT count(*) FROM " ORPHANED_VECTORS, "DELETE FROM " ORPHANED_VECTORS,
	 "pieces of vectors belong to no record"},
	{"SELECT count(*) FROM " ORPHANED_LOG, "DELETE FROM " ORPHANED_LOG,
	 "log entries belong to no collection"},
	{"SELECT count(*) FROM " PURGED_LOG, "DELETE FROM " PURGED_LOG,
	 "log entries are still there after their purge"},
	{0},
};

struct sql consistency_check_pages(struct db *db)
{
	return sql_start(db, "PRAGMA integrity_check(20)", VALUES());
}

/* A name that dropped out of an index would be missing from every backup, with no error. */
int consistency_check_catalogue(struct db *db, struct error *err)
{
	int64_t sound;
	int rc = sql_number(db, &sound, err,
			    "SELECT (SELECT count(*) FROM entries WHERE kind = 3)"
			    " = (SELECT count(*) FROM collections WHERE ino > 0)");

	if (rc < 0)
		return rc;

	SQL(sql, db, "PRAGMA main.integrity_check(entries)");
	rc = sql_step(&sql, err);
	if (rc < 0 || (sound && rc > 0 && span_equal(sql_span(&sql, 0), span_of("ok"))))
		return rc < 0 ? rc : 0;
	return error_set(err, EIO, "the table of directories is damaged; run vecfs check");
}
