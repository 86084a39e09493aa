/* chroma.sqlite3, opened so that nothing in its directory is made or changed. */
#pragma once

#include "index/base/bytes.h"

#include <jansson.h>
#include <sqlite3.h>

struct chroma_database {
	int folder;
	sqlite3 *db;
	int64_t catalogue_version, records_version, queue_version;
};

/* Refuses a layout that it does not know, naming its version. Finish it after a failure too. */
int chroma_database_open(struct chroma_database *database, const char *path, struct error *err);
void chroma_database_finish(struct chroma_database *database);
bool chroma_database_has(const struct chroma_database *database, const char *table,
			 const char *column);

/* Binds `key`, unless it is NULL, to ?1. */
int select_prepare(const struct chroma_database *database, const char *sql, const char *key,
		   sqlite3_stmt **out, struct error *err);
void select_finish(sqlite3_stmt **statement);
/* 1 with a row, 0 at the end, EIO if the file is damaged. */
int select_step(sqlite3_stmt *statement, struct error *err);
/* Starts again with ?1 set to a row's number. */
void select_rewind(sqlite3_stmt *statement, int64_t row);

/* Absent for NULL. It ends in a NUL, and may hold others. */
struct span select_text(sqlite3_stmt *statement, int column);
/* A position in the queue: an integer, or in Python's Chroma a big-endian blob. */
int64_t select_position(sqlite3_stmt *statement, int column);
/*
 * Sets a member of `object` from a row of key, string, integer, float and perhaps boolean, or with
 * `as_element` appends to it. ERANGE for an infinite float, and EILSEQ for text that is not UTF-8.
 */
int select_add_metadata(sqlite3_stmt *statement, json_t *object, bool as_element,
			struct error *err);
