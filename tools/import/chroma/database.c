#include "tools/import/chroma/database.h"

#include "store/format/json/text.h"
#include "tools/import/chroma/saved_index.h"
#include "tools/import/reader/binary.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

#define FILE_NAME "chroma.sqlite3"
#define AT_JOURNAL_MODE 18 /* in SQLite's header; 2 is WAL */
#define BUSY_MILLISECONDS 5000

static int select_failure(sqlite3 *db, struct error *err)
{
	if (sqlite3_errcode(db) == SQLITE_NOMEM)
		return error_nomem(err);
	if (sqlite3_errcode(db) == SQLITE_BUSY)
		return error_set(err, EBUSY, FILE_NAME " is locked; stop Chroma first");
	if (sqlite3_extended_errcode(db) == SQLITE_READONLY_ROLLBACK)
		return error_set(
			err, EBUSY,
			"Chroma was stopped in the middle of a write; copy the directory, open the copy once with Chroma or sqlite3, and import that");
	return error_set(err, EIO, FILE_NAME ": %s", sqlite3_errmsg(db));
}

int select_prepare(const struct chroma_database *database, const char *sql, const char *key,
		   sqlite3_stmt **out, struct error *err)
{
	if (sqlite3_prepare_v2(database->db, sql, -1, out, NULL) != SQLITE_OK ||
	    (key && sqlite3_bind_text(*out, 1, key, -1, SQLITE_STATIC) != SQLITE_OK))
		return select_failure(database->db, err);
	return 0;
}

void select_finish(sqlite3_stmt **statement)
{
	sqlite3_finalize(*statement);
	*statement = NULL;
}

int select_step(sqlite3_stmt *statement, struct error *err)
{
	int rc = sqlite3_step(statement);

	return rc == SQLITE_ROW	   ? 1
	       : rc == SQLITE_DONE ? 0
				   : select_failure(sqlite3_db_handle(statement), err);
}

void select_rewind(sqlite3_stmt *statement, int64_t row)
{
	sqlite3_reset(statement);
	sqlite3_bind_int64(statement, 1, row);
}

struct span select_text(sqlite3_stmt *statement, int column)
{
	const char *text = (const char *)sqlite3_column_text(statement, column);

	return (struct span){text, text ? (size_t)sqlite3_column_bytes(statement, column) : 0};
}

int64_t select_position(sqlite3_stmt *statement, int column)
{
	if (sqlite3_column_type(statement, column) != SQLITE_BLOB)
		return sqlite3_column_int64(statement, column);

	const void *bytes = sqlite3_column_blob(statement, column);
	return (int64_t)binary_unsigned(
		bytes, bytes ? (size_t)sqlite3_column_bytes(statement, column) : 0, true);
}

static bool is_set(sqlite3_stmt *statement, int column)
{
	return column < sqlite3_column_count(statement) &&
	       sqlite3_column_type(statement, column) != SQLITE_NULL;
}

static int append_element(json_t *object, struct span key, json_t *value)
{
	if (!json_is_array(json_object_getn(object, key.data, key.size)))
		json_object_setn_new(object, key.data, key.size, json_array());
	return json_array_append_new(json_object_getn(object, key.data, key.size), value);
}

int select_add_metadata(sqlite3_stmt *statement, json_t *object, bool as_element, struct error *err)
{
	struct span key = select_text(statement, 0), text = select_text(statement, 1);
	json_t *value;

	if (!key.data || utf8_valid_prefix(key) < key.size ||
	    (text.data && utf8_valid_prefix(text) < text.size))
		return error_set(err, EILSEQ, "its text or metadata is damaged: it is not UTF-8");
	if (is_set(statement, 3) && !isfinite(sqlite3_column_double(statement, 3)))
		return error_set(err, ERANGE,
				 "the metadata \"%s\" is infinite, which JSON cannot hold",
				 key.data);
	if (text.data)
		value = json_stringn_nocheck(text.data, text.size);
	else if (is_set(statement, 4))
		value = json_boolean(sqlite3_column_int64(statement, 4));
	else if (is_set(statement, 2))
		value = json_integer(sqlite3_column_int64(statement, 2));
	else if (is_set(statement, 3))
		value = json_real(sqlite3_column_double(statement, 3));
	else
		return 0; /* NaN, which Chroma does not give back either */

	int rc = as_element ? append_element(object, key, value)
			    : json_object_setn_new(object, key.data, key.size, value);
	return rc < 0 ? error_nomem(err) : 0;
}

bool chroma_database_has(const struct chroma_database *database, const char *table,
			 const char *column)
{
	CLEANUP(select_finish) sqlite3_stmt *statement = NULL;
	struct error ignored;

	return select_prepare(database, "SELECT 1 FROM pragma_table_info(?1) WHERE name = ?2",
			      table, &statement, &ignored) == 0 &&
	       sqlite3_bind_text(statement, 2, column, -1, SQLITE_STATIC) == SQLITE_OK &&
	       select_step(statement, &ignored) > 0;
}

static int check_version(struct chroma_database *database, struct error *err)
{
	const struct {
		const char *name;
		int64_t *version, oldest, newest;
	} parts[] = {
		{"sysdb", &database->catalogue_version, 3, 10},
		{"metadb", &database->records_version, 1, 6},
		{"embeddings_queue", &database->queue_version, 1, 2},
	};

	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		CLEANUP(select_finish) sqlite3_stmt *statement = NULL;

		if (select_prepare(database, "SELECT max(version) FROM migrations WHERE dir = ?1",
				   parts[i].name, &statement, err) < 0 ||
		    select_step(statement, err) < 0)
			return error_result(err);
		*parts[i].version = sqlite3_column_int64(statement, 0);
		if (*parts[i].version < parts[i].oldest || *parts[i].version > parts[i].newest)
			return error_set(
				err, EINVAL,
				"this layout is not understood: %s is at version %" PRId64
				", and vecfs reads %" PRId64 " to %" PRId64
				"; save each collection's get() as JSON and use vecfs import",
				parts[i].name, *parts[i].version, parts[i].oldest, parts[i].newest);
	}
	return 0;
}

static bool has_content(int folder, const char *name)
{
	struct stat status;

	return fstatat(folder, name, &status, 0) == 0 && status.st_size > 0;
}

/* Even to read a database in WAL mode, SQLite makes files beside it, unless it is immutable. */
static int choose_uri(const struct chroma_database *database, const char *path, struct buffer *uri,
		      struct error *err)
{
	CLEANUP(input_finish) struct input file = {.fd = -1};

	if (saved_index_open_file(database->folder, FILE_NAME, &file, err) < 0) {
		if (has_content(database->folder, "chroma-collections.parquet"))
			return error_set(
				err, EINVAL,
				"this is the Parquet layout of Chroma 0.3 or older, which is not understood; convert it with chroma-migrate");
		return error_prefix(err, "not Chroma's directory: ");
	}
	if (has_content(database->folder, FILE_NAME "-wal"))
		return error_set(
			err, EBUSY,
			FILE_NAME
			"-wal holds recent writes; stop Chroma, or open a copy of the directory once with sqlite3 and import that");

	bool wal = file.head.size > AT_JOURNAL_MODE && file.head.data[AT_JOURNAL_MODE] == 2;
	buffer_add_text(uri, "file:");
	for (; *path; path++)
		buffer_printf(uri, "%%%02X", (unsigned char)*path);
	buffer_printf(uri, "/" FILE_NAME "?%s", wal ? "immutable=1" : "mode=ro");
	return buffer_check(uri, err);
}

int chroma_database_open(struct chroma_database *database, const char *path, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer uri = {0};

	*database =
		(struct chroma_database){.folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)};
	if (database->folder < 0)
		return error_errno(err, "cannot open the directory that holds " FILE_NAME);
	if (choose_uri(database, path, &uri, err) < 0)
		return error_result(err);
	if (sqlite3_open_v2(uri.data, &database->db, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI,
			    NULL) != SQLITE_OK)
		return select_failure(database->db, err);

	/* The file may come from anywhere, so no SQL that it holds is run. */
	sqlite3_db_config(database->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_db_config(database->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite3_busy_timeout(database->db, BUSY_MILLISECONDS);
	/*
	 * One transaction, so that a Chroma that is still running cannot change the tables midway.
	 */
	if (sqlite3_exec(database->db, "PRAGMA cell_size_check = ON; BEGIN", NULL, NULL, NULL) !=
	    SQLITE_OK)
		return select_failure(database->db, err);
	return check_version(database, err);
}

void chroma_database_finish(struct chroma_database *database)
{
	sqlite3_close(database->db);
	close_fd(&database->folder);
}
