/* Metadata values in the order in which people see them: numbers, strings, and then booleans. */
#pragma once

#include "store/format/filter/scalar.h"

enum value_type {
	VALUE_INTEGER,
	VALUE_DOUBLE,
	VALUE_STRING,
	VALUE_BOOLEAN,
	VALUE_NONE, /* stands for the members of an empty array */
};

#define VALUE_TYPES VALUE_NONE

struct metadata_value {
	enum value_type type;
	enum scalar_kind kind;
	uint64_t rank;
	struct span text; /* the bytes of a string; otherwise canonical JSON */
};

/* From canonical JSON that is not an array. The value points into that, or into `scratch`. */
int value_parse(struct span json, struct buffer *scratch, struct metadata_value *out,
		struct error *err);
/* Appends its canonical JSON. */
void value_print(const struct metadata_value *value, struct buffer *out);

/* Values tie if a filter takes them to be equal, as it does 2 and 2.0. */
int value_compare(const struct metadata_value *a, const struct metadata_value *b);

/* Its type, but VALUE_INTEGER for any number. Values are ordered by this first. */
static inline enum value_type value_class(const struct metadata_value *value)
{
	return value->type == VALUE_DOUBLE ? VALUE_INTEGER : value->type;
}
