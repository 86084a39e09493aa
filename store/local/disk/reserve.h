/*
 * A file that holds disk space back. Deleting takes room too, as every page that it wipes passes
 * through the -wal file, so on a full disk the reserve is given up to let deletes through. Nothing
 * else is written until the reserve can be had again.
 */
#pragma once

#include "index/base/bytes.h"

#define RESERVE_FILE "reserve"
#define RESERVE_BASE ((uint64_t)1 << 20)

struct reserve {
	struct buffer path;
	uint64_t wanted, held;
};

int reserve_init(struct reserve *reserve, const char *dir, struct error *err);
/* Removes the file. */
void reserve_finish(struct reserve *reserve);

/* Whether the space is now held. */
bool reserve_acquire(struct reserve *reserve);
void reserve_release(struct reserve *reserve);

/* From the next reserve_acquire, hold enough to delete a record of this size. */
void reserve_cover(struct reserve *reserve, uint64_t record_size);
void reserve_reset(struct reserve *reserve);
