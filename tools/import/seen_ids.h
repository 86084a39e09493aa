/*
 * The ids that a command has read, and where. Only a 64-bit hash of each is kept, so two ids may be
 * taken for one, about once in a million imports of six million rows. That costs a needless
 * message.
 */
#pragma once

#include "index/base/bytes.h"

struct id_place {
	uint64_t number : 40; /* the line, or in a matrix the row, from 1 */
	uint64_t file : 24;   /* among the command's */
};

/* Starts as {0}. */
struct seen_ids {
	struct seen_id *slots;
	size_t count, capacity;
};

/* Leaves it empty. */
void seen_ids_finish(struct seen_ids *seen);
/* Notes an id at *place. If it was seen before, returns 1 and sets *place to where that was. */
int seen_ids_add(struct seen_ids *seen, struct span id, struct id_place *place, struct error *err);
