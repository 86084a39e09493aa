/*
 * Which collection each copy was made from. That is what allows a later run to change and remove
 * what TO holds. It is kept in the user's state folder, so that TO has nothing that FROM has not.
 */
#pragma once

#include "tools/mirror/side.h"

struct origin {
	char uuid[UUID_TEXT_SIZE];   /* of the original; empty if mirror did not make this copy */
	uint64_t place;		     /* side_hash_place of the original */
	int64_t first_run, last_run; /* when the first and the latest run that copied it began */
};

/* Returns a descriptor that keeps other runs from writing to the same TO. */
int origins_lock(const struct side *to, struct error *err);
int origin_load(const struct open_collection *copy, struct origin *out, struct error *err);
int origin_save(const struct open_collection *copy, const struct origin *origin, struct error *err);
void origin_forget(const struct open_collection *copy);
