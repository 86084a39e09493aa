/*
 * The names that people give to ids, texts and vectors. Case, spaces and punctuation are ignored.
 */
#pragma once

#include "tools/import/reader/reader.h"

enum fit {
	FIT_NONE,
	FIT_LIKELY, /* taken only when nothing fits better */
	FIT_SURE,
};

/* How well a name fits a role. Where a flag names the role's column, only that name fits. */
enum fit usual_fit(const struct read_options *options, enum role role, struct span name);
/* Whether STEM0, STEM1... is how the values of a vector are usually named. */
bool usual_vector_stem(struct span stem);
/* Orders names; 0 if they differ only in what is ignored. */
int usual_compare(struct span a, struct span b);

/* "id", "text" or "vector", as in the flag --id-column. */
const char *role_name(enum role role);
