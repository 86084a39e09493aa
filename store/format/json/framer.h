/*
 * Cuts a stream that arrives in arbitrary pieces into whole values, in time linear in its size.
 * It removes a byte-order mark and converts UTF-16, so values come out as UTF-8. It refuses as
 * soon as the bytes show that they cannot become JSON, nest too deeply or pass LIMIT_FILE.
 */
#pragma once

#include "index/base/bytes.h"

enum framing {
	FRAME_ONE,	/* one object or array, and nothing after it but white space */
	FRAME_RECORDS,	/* objects one after another, or the elements of arrays of them */
	FRAME_REQUESTS, /* objects and arrays; any other line that is not blank is a value too */
};

struct framer;

int framer_create(enum framing framing, struct framer **out, struct error *err);
void framer_destroy(struct framer *framer);

/* Hands over the next piece, which must stay valid until framer_next returns 0 or fails. */
void framer_feed(struct framer *framer, struct span piece);
/*
 * 1 with the next whole value, valid until the next call; 0 when it needs more. A failure sticks.
 */
int framer_next(struct framer *framer, struct span *value, struct error *err);
/*
 * What the end of the stream would mean here: 0 if nothing is left over, 1 with a last line that
 * has no line break (it is consumed), EINVAL inside a value. More may still be fed afterwards.
 */
int framer_end(struct framer *framer, struct span *value, struct error *err);
/* The line, from 1, on which the latest value, or the one that failed, began. */
size_t framer_line(const struct framer *framer);
/* The bytes that it holds. */
size_t framer_memory(const struct framer *framer);
