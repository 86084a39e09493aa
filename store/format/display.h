/* Counts, sizes and users' text, as a table or a picture shows them to people. */
#pragma once

#include "index/base/bytes.h"

struct figure {
	char text[32];
};

/* Such as 12,345. */
struct figure display_count(uint64_t count);
/* Such as 512 B, 1.5 kB or 230 MB. */
struct figure display_size(uint64_t bytes);

/*
 * Both treat text as one line. A run of white space is one space, and what is not valid UTF-8 or
 * could act on a terminal or an XML parser is U+FFFD.
 */

/* The columns that it takes on a terminal. */
size_t display_width(struct span text);
/* Appends it, or as much as fits in `room` columns with an ellipsis. Returns the columns used. */
size_t display_add_text(struct buffer *out, struct span text, size_t room);
