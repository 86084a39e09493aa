/* Gives each column one type and one decimal mark, from all of its cells. */
#pragma once

#include "tools/import/table/columns.h"

#include <jansson.h>

struct column_types;

int column_types_create(const struct columns *columns, const struct read_options *options,
			struct column_types **out, struct error *err);
void column_types_destroy(struct column_types *types);

/*
 * Call observe for every row, then vote, and then, once the command's other tables have voted,
 * decide. EINVAL, naming the option that resolves it, where the cells allow two readings.
 */
void column_types_observe(struct column_types *types, const struct row_reader *row);
int column_types_vote(struct column_types *types, char delimiter, json_t *votes,
		      struct row_handler *handler, struct error *err);
int column_types_decide(struct column_types *types, const json_t *votes,
			struct row_handler *handler, struct error *err);
/* The vote of one value in the metadata of a JSON record, whose own type never changes. */
int column_types_vote_json(json_t *votes, struct span name, struct span value, struct error *err);

/* The decimal mark of a vector that has a column for each value. */
enum decimal_mark column_types_vector_decimal(const struct column_types *types);
/* Whether some cells of a metadata column may be JSON objects. */
bool column_types_has_objects(const struct column_types *types, size_t column);
/* Appends a metadata cell as JSON. False, with nothing appended, if it stands for no value. */
bool column_types_add_value(const struct column_types *types, size_t column, struct span cell,
			    struct buffer *out);
