/* Decides what each column of a table is for. */
#pragma once

#include "tools/import/reader/reader.h"
#include "tools/import/table/row_reader.h"

#define NO_COLUMN SIZE_MAX

struct column {
	struct buffer name; /* "column_N" where the table gives none */
	enum column_role role;
};

struct columns {
	struct column *all;
	size_t count;
	size_t needed; /* cells in a row: unnamed columns at the end may be left off */
	size_t id, text;
	bool id_is_guessed; /* its name only suggests an id */
	size_t *vector;	    /* one column of whole vectors, or one for each value, in order */
	size_t vector_count;
};

/* `first` is the header, or without one the first row. Finish `columns` after a failure too. */
int columns_find(struct columns *columns, const struct row_reader *first, bool has_header,
		 const struct read_options *options, struct row_handler *handler,
		 struct error *err);
void columns_finish(struct columns *columns);

bool columns_has_vector(const struct columns *columns, const struct row_reader *row);
/* Whether a flag chooses its column by position, which tells nothing of a header. */
bool is_position(const char *flag);
/* The column that a flag means, by its name or its position from 1, or NO_COLUMN. */
size_t columns_lookup(const struct columns *columns, struct span name);
/* How many of the id, the text and the vector a row would name, if it were the header. */
size_t columns_recognised(const struct row_reader *row, const struct read_options *options);
