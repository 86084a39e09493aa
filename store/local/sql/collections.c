#include "store/local/sql/collections.h"

#include "store/local/sql/checksum.h"

#include <uuid/uuid.h>

static int32_t collection_row_checksum(const struct collection_row *row)
{
	return CHECKSUM(span_of(row->uuid), (int64_t)row->ino, (int64_t)row->purged);
}

int collection_row_next(struct db *db, uint64_t after, struct collection_row *out,
			struct error *err)
{
	SQL(sql, db,
	    "SELECT ino, uuid, purged, checksum FROM collections WHERE ino > ? ORDER BY ino",
	    INT(after));
	int rc = sql_step(&sql, err);

	if (rc <= 0)
		return rc;
	*out = (struct collection_row){.ino = (uint64_t)sql_int(&sql, 0),
				       .purged = (uint64_t)sql_int(&sql, 2)};
	if (out->ino <= after)
		return db_damaged(err);

	/* It becomes a folder's name, so it is never taken as it stands. */
	struct span text = sql_span(&sql, 1);
	uuid_t uuid;
	out->is_damaged = text.size != UUID_SIZE - 1 ||
			  uuid_parse_range(text.data, text.data + text.size, uuid) < 0;
	if (out->is_damaged)
		uuid_generate_random(uuid);
	uuid_unparse_lower(uuid, out->uuid);
	out->is_damaged |= !checksum_matches(&sql, 3, collection_row_checksum(out));
	return 1;
}

int collection_row_put(struct db *db, const struct collection_row *row, struct error *err)
{
	/* Only `vecfs check --repair` writes to format 1. */
	if (!db->has_checksums)
		return sql_run(db, err, "REPLACE INTO main.collections VALUES (?, ?, ?)",
			       INT(row->ino), TEXT(row->uuid), INT(row->purged));
	return sql_run(db, err, "REPLACE INTO collections VALUES (?, ?, ?, ?)", INT(row->ino),
		       TEXT(row->uuid), INT(row->purged), INT(collection_row_checksum(row)));
}

int collection_row_delete(struct db *db, uint64_t ino, struct error *err)
{
	int rc = sql_run(db, err, "DELETE FROM log WHERE collection = ?", INT(ino));

	if (rc == 0)
		rc = sql_run(db, err, "DELETE FROM entries WHERE parent = ?", INT(ino));
	return rc < 0 ? rc : sql_run(db, err, "DELETE FROM collections WHERE ino = ?", INT(ino));
}
