/*
 * What a collection holds, by id, in two temporary files: a list of items, and a hash table of
 * them. So two collections can be compared in whatever order their records come, and in memory
 * that does not grow with them.
 */
#pragma once

#include "index/base/bytes.h"

#include <stdio.h>
#include <xxhash.h>

struct inventory_item {
	XXH128_hash_t id, content;
	uint64_t attributes;
	uint64_t text_offset; /* in the list; 0 in a free slot of the table */
	uint32_t text_size;
	uint32_t is_taken;
};

/* Starts as {0}. */
struct inventory {
	FILE *list, *table;
	uint64_t count, list_size, slots;
};

void inventory_finish(struct inventory *inventory);
/* `text` is whatever the caller will want back. */
int inventory_add(struct inventory *inventory, struct inventory_item item, struct span text,
		  struct error *err);
/* Call it once, after the last addition. */
int inventory_index(struct inventory *inventory, const struct cancel *cancel, struct error *err);
/* Returns 1 with the item that has this id, and marks it as taken; or 0 if there is none. */
int inventory_take(struct inventory *inventory, XXH128_hash_t id, struct inventory_item *out,
		   struct error *err);
/* Returns 1 with the next item that was never taken, or 0 at the end. *slot starts as 0. */
int inventory_next_left(struct inventory *inventory, uint64_t *slot, struct inventory_item *out,
			struct error *err);
int inventory_read_text(struct inventory *inventory, const struct inventory_item *item,
			struct buffer *out, struct error *err);
