/*
 * Gathers a row's metadata from JSON values. A value's path is the names that lead to it from the
 * row, joined by dots. Its key is that path, without the part that leads to a metadata object.
 */
#pragma once

#include "tools/import/reader/reader.h"

#include <jansson.h>

/* Starts as {.options, .handler}, and serves all the rows of a file. */
struct metadata_builder {
	const struct read_options *options;
	struct row_handler *handler;
	/* Where the row's id, text and vector begin. They are not metadata, however deep they lie.
	 */
	const char *taken[ROLE_METADATA];
	bool refuses_vectors; /* the row has no vector, so a value that looks like one may be it */

	json_t *values; /* the row's keys, each with the text of its value */
	size_t size;
	json_t *noted; /* the paths that the user has been told about */
	struct buffer path;
};

void metadata_builder_finish(struct metadata_builder *builder);

/* Whether the keys of an object at this path are the metadata's own. */
bool is_metadata_path(const struct read_options *options, struct span path);
/* Whether a JSON value is an array that starts with a number, or a string that holds one. */
bool json_looks_like_vector(struct span value);

/* Forgets the last row. */
void metadata_builder_begin(struct metadata_builder *builder);
/* Adds a member of the row. `value` is valid JSON, except that it may hold NaN or Infinity. */
int metadata_builder_add(struct metadata_builder *builder, struct span name, struct span value,
			 struct error *err);
/* The same for a number, a boolean or a string that is to be kept as it is. */
int metadata_builder_add_plain(struct metadata_builder *builder, struct span name,
			       struct span value, struct error *err);
/* Adds a table's cell and returns 1, if it is a JSON object that the options ask to open. */
int metadata_builder_add_cell(struct metadata_builder *builder, struct span name, struct span cell,
			      struct error *err);
/* Sets `out` to the row's metadata. */
int metadata_builder_end(struct metadata_builder *builder, struct buffer *out, struct error *err);
/* Says, once for each name, that a value is left out because it is NaN or infinite. */
int metadata_builder_note_nonfinite(struct metadata_builder *builder, struct span name,
				    struct error *err);
