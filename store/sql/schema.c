#include "store/sql/schema.h"

#include <endian.h>
#include <fcntl.h>
#include <unistd.h>

#define APPLICATION_ID 0x76656366 /* "vecf" */
#define SET_APPLICATION_ID "PRAGMA application_id = " SQL_NUMBER(APPLICATION_ID) ";"
#define SET_FORMAT "PRAGMA user_version = " SQL_NUMBER(SCHEMA_FORMAT) ";"

static const char tables[] =
	"PRAGMA auto_vacuum = INCREMENTAL;" SET_APPLICATION_ID SET_FORMAT

	"CREATE TABLE entries (ino INTEGER PRIMARY KEY,"
	" mode INT NOT NULL, uid INT NOT NULL, gid INT NOT NULL,"
	" mtime INT NOT NULL, mtime_ns INT NOT NULL, ctime INT NOT NULL,"
	" kind INT NOT NULL, parent INT NOT NULL, area INT NOT NULL, name BLOB NOT NULL,"
	" metadata BLOB, data BLOB) STRICT;"
	"CREATE UNIQUE INDEX entries_by_name ON entries (parent, area, name);"
	"CREATE INDEX entries_by_ino ON entries (parent, area, ino);"

	"CREATE TABLE collections (ino INTEGER PRIMARY KEY, uuid TEXT NOT NULL,"
	" purged INT NOT NULL) STRICT;"

	"CREATE TABLE records (key INTEGER PRIMARY KEY, collection INT NOT NULL, ino INT NOT NULL,"
	" mode INT NOT NULL, uid INT NOT NULL, gid INT NOT NULL,"
	" mtime INT NOT NULL, mtime_ns INT NOT NULL, ctime INT NOT NULL,"
	" size INT NOT NULL, version INT NOT NULL,"
	" dimension INT NOT NULL, vectors INT NOT NULL, has_passages INT NOT NULL,"
	" id BLOB NOT NULL, short_name TEXT, metadata BLOB, uri BLOB, document BLOB) STRICT;"
	"CREATE UNIQUE INDEX records_by_id ON records (collection, id);"
	"CREATE INDEX records_by_ino ON records (collection, ino, size, vectors);"
	"CREATE UNIQUE INDEX records_by_short_name ON records (collection, short_name)"
	" WHERE short_name IS NOT NULL;"

	"CREATE TABLE vectors (key INTEGER PRIMARY KEY, passage_start INT, passage_end INT,"
	" digest BLOB, piece BLOB NOT NULL) STRICT;"
	"CREATE INDEX vectors_by_digest ON vectors (digest) WHERE digest IS NOT NULL;"

	"CREATE TABLE log (collection INT NOT NULL, seq INT NOT NULL, time INT NOT NULL,"
	" op INT NOT NULL, id BLOB NOT NULL, PRIMARY KEY (collection, seq)) STRICT, WITHOUT ROWID";

int schema_create(struct db *db, struct error *err)
{
	return db_script(db, tables, err);
}

static int check_format(int64_t format, struct error *err)
{
	if (format == SCHEMA_FORMAT)
		return 0;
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
		return error_set(err, EINVAL, "%s is not a vecfs store, or its header is damaged",
				 path);
	return check_format(be32toh(header[USER_VERSION]), err);
}

int schema_check(struct db *db, struct error *err)
{
	int64_t format;
	int rc = sql_number(db, &format, err, "PRAGMA user_version");

	return rc < 0 ? rc : check_format(format, err);
}
