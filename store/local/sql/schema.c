#include "store/local/sql/schema.h"

#include <endian.h>
#include <fcntl.h>
#include <unistd.h>

#define APPLICATION_ID 0x76656366 /* "vecf" */
#define SET_APPLICATION_ID "PRAGMA application_id = " SQL_NUMBER(APPLICATION_ID) ";"
#define SET_FORMAT "PRAGMA user_version = " SQL_NUMBER(SCHEMA_FORMAT) ";"

#define ATTRS_DECLARED                                                                             \
	" mode INT NOT NULL, uid INT NOT NULL, gid INT NOT NULL,"                                  \
	" mtime INT NOT NULL, mtime_ns INT NOT NULL, ctime INT NOT NULL, attrs_checksum INT,"

/*
 * Long values come last, since reading a column means passing all those before it.
 * mapped_records.c knows the positions of some columns of `records`.
 */
static const char tables[] =
	"CREATE TABLE entries (ino INTEGER PRIMARY KEY," ATTRS_DECLARED
	" kind INT NOT NULL, parent INT NOT NULL, area INT NOT NULL,"
	" checksum INT, metadata_checksum INT, data_checksum INT,"
	" name BLOB NOT NULL, metadata BLOB, data BLOB) STRICT;"
	"CREATE UNIQUE INDEX entries_by_name ON entries (parent, area, name);"
	"CREATE INDEX entries_by_ino ON entries (parent, area, ino);"

	"CREATE TABLE collections (ino INTEGER PRIMARY KEY, uuid TEXT NOT NULL,"
	" purged INT NOT NULL, checksum INT) STRICT;"

	"CREATE TABLE records (key INTEGER PRIMARY KEY, collection INT NOT NULL,"
	" ino INT NOT NULL," ATTRS_DECLARED
	" size INT NOT NULL, version INT NOT NULL, sequence INT NOT NULL,"
	" dimension INT NOT NULL, vectors INT NOT NULL, has_passages INT NOT NULL, fingerprint INT,"
	" checksum INT, metadata_checksum INT, uri_checksum INT, document_checksum INT,"
	" id BLOB NOT NULL, short_name TEXT, metadata BLOB, uri BLOB, document BLOB) STRICT;"
	"CREATE UNIQUE INDEX records_by_id ON records (collection, id);"
	"CREATE INDEX records_by_ino ON records (collection, ino, size, vectors);"
	"CREATE UNIQUE INDEX records_by_short_name ON records (collection, short_name)"
	" WHERE short_name IS NOT NULL;"
	"CREATE INDEX records_by_fingerprint ON records (collection, fingerprint)"
	" WHERE fingerprint IS NOT NULL;"

	"CREATE TABLE vectors (key INTEGER PRIMARY KEY, passage_start INT, passage_end INT,"
	" digest BLOB, passage_checksum INT, checksum BLOB, piece BLOB NOT NULL) STRICT;"
	"CREATE INDEX vectors_by_digest ON vectors (digest) WHERE digest IS NOT NULL;"

	"CREATE TABLE log (collection INT NOT NULL, seq INT NOT NULL, time INT NOT NULL,"
	" op INT NOT NULL, id BLOB NOT NULL, checksum INT, PRIMARY KEY (collection, seq))"
	" STRICT, WITHOUT ROWID;";

/*
 * Temporary views hide the tables of the same names, and supply the columns that format 1 lacks.
 * Its inode numbers rose with each new record, so they give the order of insertion. They are made
 * negative, since later records take the numbers of their log entries.
 */
static const char format_1_views[] =
	"PRAGMA query_only = OFF;"
	"CREATE TEMP VIEW entries AS SELECT *, NULL AS attrs_checksum, NULL AS checksum,"
	" NULL AS metadata_checksum, NULL AS data_checksum FROM main.entries;"
	"CREATE TEMP VIEW collections AS SELECT *, NULL AS checksum FROM main.collections;"
	"CREATE TEMP VIEW records AS SELECT *, ino - (1 << 47) AS sequence, NULL AS fingerprint,"
	" NULL AS attrs_checksum, NULL AS checksum, NULL AS metadata_checksum,"
	" NULL AS uri_checksum, NULL AS document_checksum FROM main.records;"
	"CREATE TEMP VIEW vectors AS SELECT *, NULL AS passage_checksum, NULL AS checksum"
	" FROM main.vectors;"
	"CREATE TEMP VIEW log AS SELECT *, NULL AS checksum FROM main.log;"
	"PRAGMA query_only = ON";

int schema_create(struct db *db, struct error *err)
{
	int rc = db_script(db, "PRAGMA auto_vacuum = INCREMENTAL;" SET_APPLICATION_ID SET_FORMAT,
			   err);

	return rc < 0 ? rc : db_script(db, tables, err);
}

int schema_adapt_reader(struct db *db, int format, struct error *err)
{
	db->has_checksums = format > 1;
	return format == 1 ? db_script(db, format_1_views, err) : 0;
}

int schema_is_intact(struct db *db, struct error *err)
{
	SQL(sql, db, "SELECT sql || ';' FROM main.sqlite_schema ORDER BY rowid");
	struct span rest = span_of(tables);
	int rc;

	if (!db->has_checksums)
		return 1;
	while ((rc = sql_step(&sql, err)) > 0) {
		struct span declared = sql_span(&sql, 0);

		if (declared.size > rest.size ||
		    !span_equal(declared, (struct span){rest.data, declared.size}))
			return 0;
		rest = (struct span){rest.data + declared.size, rest.size - declared.size};
	}
	return rc < 0 ? rc : rest.size == 0;
}

static int check_format(int64_t format, struct error *err)
{
	if (format >= 1 && format <= SCHEMA_FORMAT)
		return (int)format;
	return error_set(
		err, EINVAL,
		"the store has format %lld, and this vecfs knows format %d; use a newer vecfs",
		(long long)format, SCHEMA_FORMAT);
}

int schema_check_file(const char *path, struct error *err)
{
	enum {
		USER_VERSION = 15,
		APPLICATION = 17,
		WORDS = 25
	};
	CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint32_t header[WORDS] = {0};

	if (fd < 0 || read(fd, header, sizeof(header)) < 0)
		return error_errno(err, "cannot read %s", path);
	if (memcmp(header, "SQLite format 3", 16) != 0 ||
	    be32toh(header[APPLICATION]) != APPLICATION_ID)
		return error_set(err, EINVAL,
				 "%s is not a vecfs store, or its header is damaged; "
				 "'vecfs check --salvage' copies what is left of one",
				 path);
	return check_format(be32toh(header[USER_VERSION]), err);
}

int schema_check(struct db *db, struct error *err)
{
	int64_t format;
	int rc = sql_number(db, &format, err, "PRAGMA user_version");

	return rc < 0 ? rc : check_format(format, err);
}
