/* Answers a browse from the metadata of its matches, for a server that cannot count values. */
#pragma once

#include "store/records.h"

/* Starts with only `browse` set. It holds each key, or each value of the one key, once. */
struct tally {
	const struct browse *browse;
	uint64_t matches;
	struct tally_row *by_key;
	struct buffer rows, key, scratch;
	struct arena memory;
};

/* Counts one record of the scope, by its canonical metadata. */
int tally_add(struct tally *tally, struct span metadata, struct error *err);
/* Fills an empty page. */
int tally_fill_page(struct tally *tally, struct browse_page *page, struct error *err);
void tally_finish(struct tally *tally);

/* The value of a key in canonical metadata, as JSON; absent if it has none. */
int metadata_find_value(struct span metadata, struct span key, struct span *out, struct error *err);
