#include "store/local/sql/entries.h"

#include "store/local/sql/checksum.h"

#define SELECT_ENTRY                                                                               \
	"SELECT " ATTR_COLUMNS                                                                     \
	", length(data), attrs_checksum, kind, parent, area, name, checksum FROM entries "
#define IN_RANGE "WHERE parent = ? AND area = ? AND name > ? AND name < ?"
#define ADDRESS_VALUES(address) INT((address).parent), INT((address).area), BLOB((address).name)

/* The kernel's own file times are this coarse, and it saves a page in most commits of a run. */
#define MTIME_RESOLUTION_NANOSECONDS 4000000

enum {
	COLUMN_ATTRS_CHECKSUM = ATTR_COUNT + 1,
	COLUMN_KIND,
	COLUMN_PARENT,
	COLUMN_AREA,
	COLUMN_NAME,
	COLUMN_CHECKSUM,
};

static int32_t entry_checksum(struct address address, enum kind kind, const struct attrs *attrs)
{
	return CHECKSUM(address.name, (int64_t)attrs->ino, kind, (int64_t)address.parent,
			address.area, (int64_t)attrs->size);
}

static int entry_damaged(struct error *err)
{
	return error_set(err, EIO, "a directory entry is damaged; unmount and run vecfs check");
}

static int take_entry(struct sql *sql, struct entry *out, struct buffer *name, struct error *err)
{
	int rc = sql_step(sql, err);

	if (rc <= 0)
		return rc;
	*out = (struct entry){
		.attrs = attrs_from_row(sql, 0),
		.kind = (enum kind)sql_int(sql, COLUMN_KIND),
		.parent = (uint64_t)sql_int(sql, COLUMN_PARENT),
		.area = (enum area)sql_int(sql, COLUMN_AREA),
	};

	struct address address = {out->parent, out->area, .name = sql_span(sql, COLUMN_NAME)};
	if (name)
		buffer_set(name, address.name);
	if (name && name->failed)
		return error_nomem(err);
	if (!checksum_matches(sql, COLUMN_ATTRS_CHECKSUM, attrs_checksum(&out->attrs, false)) ||
	    !checksum_matches(sql, COLUMN_CHECKSUM,
			      entry_checksum(address, out->kind, &out->attrs)))
		return entry_damaged(err);
	return 1;
}

int entry_find(struct db *db, struct address address, struct entry *out, struct error *err)
{
	if (address.ino)
		return entry_get(db, address.ino, out, NULL, err);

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

int entry_first(struct db *db, struct entry_range range, bool from_end, struct entry *out,
		struct buffer *name, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer bound = {0};

	/* No name has this byte, since names are UTF-8. */
	buffer_add_span(&bound, range.prefix);
	buffer_add_text(&bound, "\xff");
	if (bound.failed)
		return error_nomem(err);
	if (span_compare(range.after.name, range.prefix) < 0)
		range.after.name = range.prefix;

	SQL(sql, db,
	    from_end ? SELECT_ENTRY IN_RANGE " ORDER BY name DESC LIMIT 1"
		     : SELECT_ENTRY IN_RANGE " ORDER BY name LIMIT 1",
	    ADDRESS_VALUES(range.after), BLOB(buffer_span(&bound)));
	return take_entry(&sql, out, name, err);
}

int entry_after_ino(struct db *db, uint64_t after, struct entry *out, struct buffer *name,
		    struct error *err)
{
	SQL(sql, db, SELECT_ENTRY "WHERE ino > ? ORDER BY ino LIMIT 1", INT(after));

	return take_entry(&sql, out, name, err);
}

int entry_read(struct db *db, uint64_t ino, struct buffer *data, struct buffer *metadata,
	       struct error *err)
{
	SQL(sql, db,
	    "SELECT metadata, iif(?, data, NULL), metadata_checksum, data_checksum"
	    " FROM entries WHERE ino = ?",
	    INT(data != NULL), INT(ino));
	int rc = sql_step(&sql, err);

	if (rc <= 0)
		return rc < 0 ? rc : error_set(err, ENOENT, "the file is gone");
	if ((metadata && !checksum_matches(&sql, 2, CHECKSUM(sql_span(&sql, 0), 0))) ||
	    (data && !checksum_matches(&sql, 3, CHECKSUM(sql_span(&sql, 1), 0))))
		return error_set(err, EIO, "the file is damaged; remove it, or write it again");
	if (metadata)
		buffer_set(metadata, sql_span(&sql, 0));
	if (data)
		buffer_add_span(data, sql_span(&sql, 1));
	return (metadata && metadata->failed) || (data && data->failed) ? error_nomem(err) : 0;
}

int entry_put(struct db *db, struct address address, enum kind kind, const struct attrs *attrs,
	      struct span data, struct span metadata, struct error *err)
{
	struct attrs sized = *attrs;

	sized.size = data.size;
	return sql_run(db, err,
		       "REPLACE INTO entries (" ATTR_COLUMNS ", attrs_checksum, parent, area, name,"
		       " kind, checksum, data, data_checksum, metadata, metadata_checksum)"
		       " VALUES (" ATTR_PLACES ", ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		       ATTR_VALUES(attrs), INT(attrs_checksum(attrs, false)),
		       ADDRESS_VALUES(address), INT(kind),
		       INT(entry_checksum(address, kind, &sized)), BLOB(data),
		       INT(CHECKSUM(data, 0)), BLOB(metadata), INT(CHECKSUM(metadata, 0)));
}

int entry_save_attrs(struct db *db, const struct attrs *attrs, struct error *err)
{
	return sql_run(db, err, "UPDATE entries SET " ATTR_ASSIGNMENTS " WHERE ino = ?1",
		       ATTR_VALUES(attrs), INT(attrs_checksum(attrs, false)));
}

int entry_save_metadata(struct db *db, uint64_t ino, struct span metadata, struct error *err)
{
	return sql_run(db, err,
		       "UPDATE entries SET metadata = ?, metadata_checksum = ? WHERE ino = ?",
		       BLOB(metadata), INT(CHECKSUM(metadata, 0)), INT(ino));
}

int entry_move(struct db *db, uint64_t ino, struct address to, uint64_t new_ino, struct error *err)
{
	struct entry entry;
	int rc = entry_get(db, ino, &entry, NULL, err);

	if (rc <= 0)
		return rc;
	entry.attrs.ino = new_ino;
	entry.attrs.ctime = time_now();
	return sql_run(db, err,
		       "UPDATE OR REPLACE entries SET ino = ?1, " ATTR_ASSIGNMENTS
		       ", parent = ?9, area = ?10, name = ?11, checksum = ?12 WHERE ino = ?13",
		       ATTR_VALUES(&entry.attrs), INT(attrs_checksum(&entry.attrs, false)),
		       ADDRESS_VALUES(to), INT(entry_checksum(to, entry.kind, &entry.attrs)),
		       INT(ino));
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
	    now.tv_nsec - attrs.mtime.tv_nsec < MTIME_RESOLUTION_NANOSECONDS)
		return 0;
	attrs.mtime = attrs.ctime = now;
	return entry_save_attrs(db, &attrs, err);
}
