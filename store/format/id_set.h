/* The `ids` of a request or a command. */
#pragma once

#include "index/base/arena.h"
#include "store/format/json/cursor.h"

/* Ids in any order. They may repeat, and need not exist. */
struct id_set {
	const struct span *ids;
	size_t count;
};

/* Starts as {0}. */
struct given_ids {
	bool is_given;
	struct id_set set;
	struct buffer spans; /* which the set points into */
	struct arena text;
};

/* Reads an array of ids, or one id. A number is taken as its text. */
int given_ids_read(struct given_ids *ids, struct cursor *cursor, struct error *err);
void given_ids_finish(struct given_ids *ids);

/* NULL if none were given. */
static inline const struct id_set *given_ids_set(const struct given_ids *ids)
{
	return ids->is_given ? &ids->set : NULL;
}
