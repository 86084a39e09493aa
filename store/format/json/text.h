/* Text for people to read: in a TSV field, a log line, a message or a terminal. */
#pragma once

#include "index/base/bytes.h"

/* The size of the longest prefix that is whole, valid UTF-8. NUL is valid. */
size_t utf8_valid_prefix(struct span text);
/* Appends text so that it stays inert in a TSV field, a log line or a terminal. */
void text_escape(struct buffer *out, struct span text);

/* The start of a key or a name, escaped, for a message: `label_of(key).text`. */
struct label {
	char text[96];
};
struct label label_of(struct span text);
/* The C1 controls, the line and paragraph separators, and what reorders the rest of a line. */
bool acts_on_terminal(int32_t c);
/* Appends milliseconds since 1970 as a time in UTC, such as 2026-01-31T23:59:59.000Z. */
void text_add_time(struct buffer *out, int64_t milliseconds);
