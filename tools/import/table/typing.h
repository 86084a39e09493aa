/* Gives each column one type and one decimal mark, from all of its cells. */
#pragma once

#include "tools/import/table/columns.h"

struct typing;

int typing_create(const struct columns *columns, const struct read_options *options,
		  struct typing **out, struct error *err);
void typing_destroy(struct typing *typing);

/* Takes in every row, and then decides. EINVAL, naming the flag, where the cells allow two
 * readings. */
void typing_observe(struct typing *typing, const struct sheet *row);
int typing_decide(struct typing *typing, char delimiter, struct intake *intake, struct error *err);

/* The decimal mark of a vector that has a column for each value. */
enum decimal typing_vector_decimal(const struct typing *typing);
/* Appends a metadata cell as JSON. False, with nothing appended, if it stands for no value. */
bool typing_add_value(const struct typing *typing, size_t column, struct span cell,
		      struct buffer *out);
