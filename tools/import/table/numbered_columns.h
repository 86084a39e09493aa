/* Vectors that are spread over numbered columns, such as dim_0, dim_1 and dim_2. */
#pragma once

#include "tools/import/table/columns.h"

/* Whether a name ends in a number, perhaps in square brackets. */
bool split_numbered_name(struct span name, struct span *stem, size_t *number);
/*
 * Makes a group of numbered columns the vector: the group with `stem`, or with NULL the one that
 * clearly is a vector, if there is one.
 */
int numbered_columns_find(struct columns *columns, const char *stem, struct error *err);
