/* Turns a stream that may start with a byte-order mark, of UTF-8 or UTF-16, into plain UTF-8. */
#pragma once

#include "index/base/bytes.h"

/* Starts as {0}. */
struct encoding {
	enum {
		ENCODING_UNKNOWN,
		ENCODING_UTF8,
		ENCODING_UTF16_LITTLE,
		ENCODING_UTF16_BIG,
	} kind;
	unsigned char held[4]; /* the start of a mark, or of a UTF-16 character */
	size_t held_size;
	struct buffer converted;
};

/*
 * Replaces *piece with its UTF-8, valid until the next call. UTF-8 is not checked here, and half a
 * surrogate pair comes out as a byte that is not UTF-8, so that it is refused where it stands.
 */
int encoding_convert(struct encoding *encoding, struct span *piece, struct error *err);
/* EINVAL if the stream stops inside a mark or a UTF-16 character. */
int encoding_end(const struct encoding *encoding, struct error *err);
void encoding_finish(struct encoding *encoding);
