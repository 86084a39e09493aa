#include "store/tables/entries.h"

#define SELECT_ENTRY "SELECT " ATTR_COLUMNS ", length(data), kind, parent, name FROM entries "
#define ADDRESS_VALUES(address) INT((address).parent), INT((address).area), BLOB((address).name)

/* The kernel's own file times are this coarse, and it saves a page in most commits of a run. */
#define TOUCH_GRAIN_NANOSECONDS 4000000

static int take_entry(struct sql *sql, struct entry *out, struct buffer *name, struct error *err)
{
	int rc = sql_step(sql, err);

	if (rc <= 0)
		return rc;
	*out = (struct entry){
		.attrs = attrs_from_row(sql),
		.kind = (enum kind)sql_int(sql, ATTR_COUNT + 1),
		.parent = (uint64_t)sql_int(sql, ATTR_COUNT + 2),
	};
	if (name)
		buffer_set(name, sql_span(sql, ATTR_COUNT + 3));
	return name && name->failed ? error_nomem(err) : 1;
}

int entry_find(struct db *db, struct address address, struct entry *out, struct error *err)
{
	SQL(sql, db, SELECT_ENTRY "WHERE parent = ? AND area = ? AND name = ?",
	    ADDRESS_VALUES(address));

	return take_entry(&sql, out, NULL, err);
}

int entry_get(struct db *db, uint64_t ino, struct entry *out, struct buffer *name,
	      struct error *err)
{
	SQL(sql, db, SELECT_ENTRY "WHERE ino = ?", INT(ino));

	return take_entry(&sql, out, name, err);
}

int entry_next(struct db *db, struct address after, struct entry *out, struct buffer *name,
	       struct error *err)
{
	SQL(sql, db,
	    SELECT_ENTRY "WHERE parent = ? AND area = ? AND name > ? ORDER BY name LIMIT 1",
	    ADDRESS_VALUES(after));

	return take_entry(&sql, out, name, err);
}

int entry_last_name(struct db *db, struct address prefix, struct buffer *name, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer bound = {0};
	struct entry entry;

	/* No name has this byte, since names are UTF-8. */
	buffer_add_span(&bound, prefix.name);
	buffer_add_text(&bound, "\xff");
	if (bound.failed)
		return error_nomem(err);

	SQL(sql, db,
	    SELECT_ENTRY "WHERE parent = ? AND area = ? AND name > ? AND name < ?"
			 " ORDER BY name DESC LIMIT 1",
	    ADDRESS_VALUES(prefix), BLOB(buffer_span(&bound)));
	return take_entry(&sql, &entry, name, err);
}

int entry_read(struct db *db, uint64_t ino, struct buffer *data, struct buffer *metadata,
	       struct error *err)
{
	SQL(sql, db, "SELECT metadata, iif(?, data, NULL) FROM entries WHERE ino = ?",
	    INT(data != NULL), INT(ino));
	int rc = sql_step(&sql, err);

	if (rc <= 0)
		return rc < 0 ? rc : error_set(err, ENOENT, "the file is gone");
	if (metadata)
		buffer_set(metadata, sql_span(&sql, 0));
	if (data)
		buffer_add_span(data, sql_span(&sql, 1));
	return (metadata && metadata->failed) || (data && data->failed) ? error_nomem(err) : 0;
}

int entry_put(struct db *db, struct address address, enum kind kind, const struct attrs *attrs,
	      struct span data, struct span metadata, struct error *err)
{
	return sql_run(
		db, err,
		"REPLACE INTO entries (" ATTR_COLUMNS ", parent, area, name, kind, data, metadata)"
		" VALUES (" ATTR_PLACES ", ?, ?, ?, ?, ?, ?)",
		ATTR_VALUES(attrs), ADDRESS_VALUES(address), INT(kind), BLOB(data), BLOB(metadata));
}

int entry_save_attrs(struct db *db, const struct attrs *attrs, struct error *err)
{
	return sql_run(db, err, "UPDATE entries SET " ATTR_ASSIGNMENTS " WHERE ino = ?1",
		       ATTR_VALUES(attrs));
}

int entry_move(struct db *db, uint64_t ino, struct address to, struct error *err)
{
	return sql_run(db, err,
		       "UPDATE OR REPLACE entries SET parent = ?, area = ?, name = ?, ctime = ?"
		       " WHERE ino = ?",
		       ADDRESS_VALUES(to), INT(time_to_nanoseconds(time_now())), INT(ino));
}

int entry_delete(struct db *db, uint64_t ino, struct error *err)
{
	return sql_run(db, err, "DELETE FROM entries WHERE ino = ?", INT(ino));
}

int entry_touch(struct db *db, const struct entry *directory, struct error *err)
{
	struct attrs attrs = directory->attrs;
	struct timespec now = time_now();

	if (now.tv_sec == attrs.mtime.tv_sec && now.tv_nsec >= attrs.mtime.tv_nsec &&
	    now.tv_nsec - attrs.mtime.tv_nsec < TOUCH_GRAIN_NANOSECONDS)
		return 0;
	attrs.mtime = attrs.ctime = now;
	return entry_save_attrs(db, &attrs, err);
}
