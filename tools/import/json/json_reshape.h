/* Makes a record of a JSON value from any tool, treating an object's members like columns. */
#pragma once

#include "tools/import/reader/metadata_builder.h"

/* Serves all the rows of a file. */
struct json_reshaper {
	const struct read_options *options;
	struct row_handler *handler;
	struct metadata_builder metadata;
	bool needs_reshaping; /* the last record did, so the next probably does */
	bool noted_others, noted_guess[ROLE_METADATA];
};

void json_reshaper_init(struct json_reshaper *reshaper, const struct read_options *options,
			struct row_handler *handler);
void json_reshaper_finish(struct json_reshaper *reshaper);

/*
 * `value` has passed json_scan_check. `key`, unless it is absent, is the id of a record that names
 * none of its own. The caller finishes `record`, after a failure too.
 */
int json_reshape(struct json_reshaper *reshaper, struct span value, struct span key,
		 struct record *record, struct error *err);
