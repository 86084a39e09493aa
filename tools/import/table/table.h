/*
 * Reads CSV and TSV in steps, so that a command can scan all its tables, and give a column one type
 * in all of them, before it reads any. read_table takes the steps for one table alone.
 */
#pragma once

#include "tools/import/reader/reader.h"

#include <jansson.h>

struct table;

/*
 * Finds how the table is written, previews its rows and counts them. Adds the type of each column
 * to `votes`, an object that the command's tables share. `options` must outlive the table. The
 * caller destroys *out, after a failure too.
 */
int table_scan(struct input *input, const struct read_options *options, struct row_handler *handler,
	       json_t *votes, struct table **out, struct error *err);
/* Settles the types, once every table has voted. */
int table_decide(struct table *table, const json_t *votes, struct row_handler *handler,
		 struct error *err);
/* Delivers the rows. `input` is the file that was scanned, which may have been opened again. */
int table_read(struct table *table, struct input *input, struct row_handler *handler,
	       struct error *err);
void table_destroy(struct table *table);
