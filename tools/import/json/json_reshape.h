/*
 * Turns a JSON object from another tool into a record, treating its members like a table's columns.
 */
#pragma once

#include "tools/import/reader/reader.h"

/*
 * Appends `object`, which is valid JSON, with its id, text and vector under a record's names, and
 * with the members that a record does not have moved into its metadata. Returns how many it moved.
 */
int json_reshape(struct span object, const struct read_options *options, struct buffer *out,
		 struct error *err);
