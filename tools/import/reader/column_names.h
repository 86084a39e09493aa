/*
 * Recognises the common names of id, text and vector columns. Case, spaces and punctuation are
 * ignored.
 */
#pragma once

#include "tools/import/reader/reader.h"

enum name_match {
	MATCH_NONE,
	MATCH_LIKELY, /* taken only when nothing fits better */
	MATCH_SURE,
};

/* How well a name matches a role. If an option names the role's column, only that name matches. */
enum name_match column_name_match(const struct read_options *options, enum column_role role,
				  struct span name);
/* Whether STEM0, STEM1... is how the values of a vector are usually named. */
bool column_name_is_vector_stem(struct span stem);
/* Orders names; 0 if they differ only in what is ignored. */
int column_name_compare(struct span a, struct span b);

/* "id", "text" or "vector", as in the flag --id-column. */
const char *column_role_name(enum column_role role);
