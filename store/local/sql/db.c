#include "store/local/sql/db.h"

#include "store/local/disk/page.h"
#include "store/local/disk/vfs.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#include <uthash.h>

#define BUSY_PAUSE_MICROSECONDS 100
#define BUSY_PAUSES 30000
#define LARGE_VALUE_BYTES (2 << 20)

/* Temporary files would put users' text outside the store, where nothing erases it. */
#define FOR_ALL "PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF;"
/* Any mmap_size makes SQLite ask for mapped pages; vfs.c decides what is mapped. */
#define FOR_READING "PRAGMA query_only = ON; PRAGMA cache_size = -256; PRAGMA mmap_size = 8192;"
#define SET_PAGE_SIZE "PRAGMA page_size = " SQL_NUMBER(PAGE_BYTES) ";"

struct prepared_statement {
	const char *text;
	sqlite3_stmt *statement;
	UT_hash_handle hh;
};

static pthread_mutex_t large_values = PTHREAD_MUTEX_INITIALIZER;

static const char *const role_settings[] = {
	[DB_WRITER] = FOR_ALL "PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL;"
			      "PRAGMA wal_autocheckpoint = 0; PRAGMA cache_size = -2048;"
			      "PRAGMA max_page_count = " SQL_NUMBER(PAGE_COUNT_MAX),
	[DB_READER] = FOR_ALL FOR_READING "PRAGMA synchronous = NORMAL",
	[DB_FROZEN] = FOR_ALL FOR_READING,
	[DB_BUILDER] = FOR_ALL SET_PAGE_SIZE "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
					     "PRAGMA secure_delete = ON; PRAGMA cache_size = -8192;"
					     "PRAGMA max_page_count = " SQL_NUMBER(PAGE_COUNT_MAX),
};

int db_failure(struct db *db, int result, struct error *err)
{
	int cause = db->handle ? sqlite3_system_errno(db->handle) : 0;
	int kind = result & 0xff;
	bool from_system = kind == SQLITE_IOERR || kind == SQLITE_CANTOPEN;

	if (kind == SQLITE_NOMEM || result == SQLITE_IOERR_NOMEM)
		return error_nomem(err);
	if (kind == SQLITE_FULL || (from_system && (cause == ENOSPC || cause == EDQUOT))) {
		db->disk_was_full = true;
		return error_set(err, ENOSPC,
				 "the store's disk is full; delete records or make room");
	}
	if (kind == SQLITE_CORRUPT || kind == SQLITE_NOTADB)
		return db_damaged(err);
	if (kind == SQLITE_BUSY)
		return error_set(err, EBUSY, "the database is locked; close what has it open");
	if (from_system && cause) {
		errno = cause;
		error_fill_errno(err, "the store's disk failed");
		err->code = EIO;
		return -EIO;
	}
	return error_set(err, EIO, "the database failed: %s",
			 sqlite3_errcode(db->handle) == result ? sqlite3_errmsg(db->handle)
							       : sqlite3_errstr(result));
}

/* Only a checkpoint waits, for readers that are about to finish. */
static int pause_while_busy(void *context, int pauses)
{
	usleep(BUSY_PAUSE_MICROSECONDS);
	return pauses < BUSY_PAUSES;
}

static void add_uri(struct buffer *uri, const char *path, enum db_role role)
{
	buffer_add_text(uri, "file://");
	for (; *path; path++)
		buffer_printf(uri, strchr("%?#", *path) ? "%%%02X" : "%c", *path);
	if (role == DB_FROZEN)
		buffer_add_text(uri, "?immutable=1");
}

static int connect(struct db *db, const char *path, enum db_role role,
		   struct database_file *database_file, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer uri = {0};
	int flags = SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE |
		    (role == DB_FROZEN ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE);

	add_uri(&uri, path, role);
	if (uri.failed)
		return error_nomem(err);
	int result = sqlite3_open_v2(uri.data, &db->handle, flags, vfs_name());
	if (result != SQLITE_OK)
		return db_failure(db, result, err);
	db->database_file = database_file;
	db->has_checksums = true;
	vfs_attach(db->handle, database_file);
	sqlite3_busy_handler(db->handle, pause_while_busy, NULL);
	/* A store is data: nothing in its schema gets to run. */
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	return db_script(db, role_settings[role], err);
}

int db_open(const char *path, enum db_role role, struct database_file *database_file,
	    struct db **out, struct error *err)
{
	struct db *db = calloc(1, sizeof(*db));

	if (!db)
		return error_nomem(err);
	int rc = connect(db, path, role, database_file, err);
	if (rc < 0) {
		db_close(db);
		return rc;
	}
	*out = db;
	return 0;
}

void db_close(struct db *db)
{
	if (!db)
		return;

	struct prepared_statement *prepared = db->prepared;
	HASH_CLEAR(hh, db->prepared);
	while (prepared) {
		struct prepared_statement *next = prepared->hh.next;

		sqlite3_finalize(prepared->statement);
		free(prepared);
		prepared = next;
	}
	sqlite3_close(db->handle);
	free(db);
}

void db_close_pointer(struct db **db)
{
	db_close(*db);
}

void db_limit_values(struct db *db)
{
	if (db->reads_large)
		pthread_mutex_unlock(&large_values);
	db->reads_large = false;
	db->limits_values = true;
	sqlite3_limit(db->handle, SQLITE_LIMIT_LENGTH, LARGE_VALUE_BYTES);
}

int db_script(struct db *db, const char *script, struct error *err)
{
	int result = sqlite3_exec(db->handle, script, NULL, NULL, NULL);

	return result == SQLITE_OK ? 0 : db_failure(db, result, err);
}

bool db_is_in_transaction(const struct db *db)
{
	return !sqlite3_get_autocommit(db->handle);
}

int db_begin_building(struct db *db, struct error *err)
{
	return db_script(db, "BEGIN", err);
}

int db_end_building(struct db *db, struct error *err)
{
	return db_script(db, "COMMIT; PRAGMA journal_mode = WAL", err);
}

/* Finds or makes the connection's statement for a text. Returns one of SQLite's results. */
static int prepare(struct db *db, const char *text, sqlite3_stmt **out)
{
	struct prepared_statement *prepared;

	HASH_FIND_PTR(db->prepared, &text, prepared);
	if (prepared) {
		*out = prepared->statement;
		return SQLITE_OK;
	}
	prepared = calloc(1, sizeof(*prepared));
	if (!prepared)
		return SQLITE_NOMEM;
	prepared->text = text;

	int result = sqlite3_prepare_v3(db->handle, text, -1, SQLITE_PREPARE_PERSISTENT,
					&prepared->statement, NULL);
	if (result == SQLITE_OK) {
		HASH_ADD_PTR(db->prepared, text, prepared);
		result = prepared->hh.tbl ? SQLITE_OK : SQLITE_NOMEM;
	}
	if (result == SQLITE_OK) {
		*out = prepared->statement;
	} else {
		sqlite3_finalize(prepared->statement);
		free(prepared);
	}
	return result;
}

static int bind(sqlite3_stmt *statement, int index, const struct value *value)
{
	const struct span *bytes = &value->bytes;

	if (value->type == SQLITE_INTEGER)
		return sqlite3_bind_int64(statement, index, value->number);
	if (!bytes->data)
		return sqlite3_bind_null(statement, index);
	if (value->type == SQLITE_TEXT)
		return sqlite3_bind_text64(statement, index, bytes->data, bytes->size,
					   SQLITE_STATIC, SQLITE_UTF8);
	return sqlite3_bind_blob64(statement, index, bytes->data, bytes->size, SQLITE_STATIC);
}

struct sql sql_start(struct db *db, const char *text, const struct value *values)
{
	struct sql sql = {.db = db,
			  .may_use_mapping = db->database_file &&
					     !database_file_has_faulted(db->database_file)};

	sql.result = prepare(db, text, &sql.statement);
	for (int i = 0; sql.result == SQLITE_OK && values[i].type; i++)
		sql.result = bind(sql.statement, i + 1, &values[i]);
	return sql;
}

void sql_finish(struct sql *sql)
{
	sqlite3_reset(sql->statement);
}

/* The transaction is still open, so the same rows come again. */
static int step_again_for_large(struct sql *sql)
{
	int result = SQLITE_ROW;

	pthread_mutex_lock(&large_values);
	sql->db->reads_large = true;
	sql->db->limits_values = false;
	sqlite3_limit(sql->db->handle, SQLITE_LIMIT_LENGTH, INT_MAX);
	sqlite3_reset(sql->statement);
	for (size_t row = 0; row <= sql->rows && result == SQLITE_ROW; row++)
		result = sqlite3_step(sql->statement);
	return result;
}

int sql_step(struct sql *sql, struct error *err)
{
	int result = sql->result == SQLITE_OK ? sqlite3_step(sql->statement) : sql->result;

	if (result == SQLITE_TOOBIG && sql->result == SQLITE_OK && sql->db->limits_values)
		result = step_again_for_large(sql);
	sql->rows++;
	if (sql->may_use_mapping && database_file_has_faulted(sql->db->database_file))
		return error_set(
			err, EIO,
			"part of the database cannot be read, since the disk failed or the file was cut short; unmount and run vecfs check");
	if (result == SQLITE_ROW || result == SQLITE_DONE)
		return result == SQLITE_ROW;
	return db_failure(sql->db, result, err);
}

int64_t sql_int(const struct sql *sql, int column)
{
	return sqlite3_column_int64(sql->statement, column);
}

struct span sql_span(const struct sql *sql, int column)
{
	if (sqlite3_column_type(sql->statement, column) == SQLITE_NULL)
		return (struct span){0};

	/* Read as a blob, a value needs no conversion, and so no memory. */
	const char *data = sqlite3_column_blob(sql->statement, column);
	if (!data)
		return span_of("");
	return (struct span){data, (size_t)sqlite3_column_bytes(sql->statement, column)};
}

int sql_run_values(struct db *db, const char *text, const struct value *values, struct error *err)
{
	CLEANUP(sql_finish) struct sql sql = sql_start(db, text, values);
	int rc;

	while ((rc = sql_step(&sql, err)) > 0)
		;
	return rc;
}

int sql_number_values(struct db *db, const char *text, const struct value *values, int64_t *out,
		      struct error *err)
{
	CLEANUP(sql_finish) struct sql sql = sql_start(db, text, values);
	int rc = sql_step(&sql, err);

	*out = rc > 0 ? sql_int(&sql, 0) : 0;
	return rc;
}
