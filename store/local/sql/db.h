/* One SQLite connection and its prepared statements. One thread at a time may use it. */
#pragma once

#include "index/base/bytes.h"
#include "store/local/disk/database_file.h"

#include <sqlite3.h>

enum db_role {
	DB_WRITER,
	DB_READER,
	DB_FROZEN,  /* reads a file that nothing changes, and leaves no trace beside it */
	DB_BUILDER, /* fills a new file, which is thrown away if that fails */
};

struct db {
	sqlite3 *handle;
	struct database_file *database_file; /* may be NULL */
	bool has_checksums;		     /* false for format 1 */
	struct db *next_idle;
	bool disk_was_full;		     /* set by such a failure, for whoever clears it */
	bool limits_values, reads_large;     /* see db_limit_values */
	struct prepared_statement *prepared; /* by the address of their text, which is a literal */
};

/* `database_file` may be NULL. */
int db_open(const char *path, enum db_role role, struct database_file *database_file,
	    struct db **out, struct error *err);
void db_close(struct db *db);
/* For `CLEANUP(db_close_pointer) struct db *db`. */
void db_close_pointer(struct db **db);

/*
 * SQLite copies a long value whole, so only one reader at a time may read such values. After this,
 * the connection takes that lock at its first long value, and holds it until this is called again.
 */
void db_limit_values(struct db *db);

/* Runs statements that are needed once. */
int db_script(struct db *db, const char *script, struct error *err);
/* Turns one of SQLite's results into an error. */
int db_failure(struct db *db, int result, struct error *err);
/* Fails with EIO, for tables or indexes that contradict each other. */
#define db_damaged(err) error_set(err, EIO, "the database is damaged; unmount and run vecfs check")
/* False if a failure has rolled the transaction back. */
bool db_is_in_transaction(const struct db *db);

/* For a connection of role DB_BUILDER: starts filling the file, and makes it ready to be opened. */
int db_begin_building(struct db *db, struct error *err);
int db_end_building(struct db *db, struct error *err);

/* The value of a macro, for the text of a statement. */
#define SQL_NUMBER(macro) SQL_QUOTE(macro)
#define SQL_QUOTE(number) #number

/* A parameter. Users' bytes reach SQL in no other way. */
struct value {
	int type;
	int64_t number;
	struct span bytes;
};

/* clang-format off */
#define INT(value_) {.type = SQLITE_INTEGER, .number = (int64_t)(value_)}
#define BLOB(span_) {.type = SQLITE_BLOB, .bytes = (span_)}        /* NULL if absent */
#define TEXT(text_) {.type = SQLITE_TEXT, .bytes = span_of(text_)} /* NULL if NULL */
/* clang-format on */
#define VALUES(...) ((const struct value[]){__VA_ARGS__ __VA_OPT__(, ){0}})

/* A statement in progress. A failure to start it shows at the first step. */
struct sql {
	struct db *db;
	sqlite3_stmt *statement;
	int result;
	size_t rows;	      /* so far */
	bool may_use_mapping; /* it began before any mapped page failed */
};

struct sql sql_start(struct db *db, const char *text, const struct value *values);
void sql_finish(struct sql *sql);
/* Declares `name`, a statement that ends with its scope. The parameters must last as long. */
#define SQL(name, db, text, ...)                                                                   \
	CLEANUP(sql_finish) struct sql name = sql_start(db, text, VALUES(__VA_ARGS__))

/* 1 with a row, 0 at the end. */
int sql_step(struct sql *sql, struct error *err);
int64_t sql_int(const struct sql *sql, int column);
/* A blob or text, valid until the next step; absent for NULL. */
struct span sql_span(const struct sql *sql, int column);

int sql_run_values(struct db *db, const char *text, const struct value *values, struct error *err);
int sql_number_values(struct db *db, const char *text, const struct value *values, int64_t *out,
		      struct error *err);
/* Runs a statement to its end. */
#define sql_run(db, err, text, ...) sql_run_values(db, text, VALUES(__VA_ARGS__), err)
/* 1 with the first column of the first row; 0, with *out set to 0, if there is no row. */
#define sql_number(db, out, err, text, ...)                                                        \
	sql_number_values(db, text, VALUES(__VA_ARGS__), out, err)
