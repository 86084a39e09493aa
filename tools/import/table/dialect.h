/* Finds a table's delimiter and its header, from its first rows. */
#pragma once

#include "tools/import/reader/reader.h"

struct dialect {
	char delimiter;
	bool has_header, quotes;
	uint64_t first_line; /* of the header, or else of the data; 0 if there are no rows */
	/* A first line may give the numbers of rows and of values, as word2vec's does. */
	bool has_counts, has_words; /* with words, each row starts with one, which is its id */
	uint64_t promised_rows; /* also set, without has_counts, if that line could be a vector */
};

int dialect_find(struct input *input, const struct read_options *options,
		 struct row_handler *handler, struct dialect *dialect, struct error *err);
