/*
 * Walks the members and elements of JSON in place, so that a vector never becomes a tree. It is
 * for text that has passed the grammar check: on any other it is safe, but lenient.
 */
#pragma once

#include "index/base/bytes.h"
#include "store/format/json/words.h"

struct cursor {
	const char *at, *end;
};

static inline struct cursor cursor_of(struct span json)
{
	const char *start = json.data ? json.data : "";

	return (struct cursor){start, start + json.size};
}

/* Skips white space and gives the next byte, or NUL at the end. */
static inline char cursor_peek(struct cursor *cursor)
{
	for (; cursor->at < cursor->end; cursor->at++)
		if (!is_blank(*cursor->at))
			return *cursor->at;
	return '\0';
}

/* Takes the next byte if it is `c`, which is not NUL. */
static inline bool cursor_accept(struct cursor *cursor, char c)
{
	if (cursor_peek(cursor) != c)
		return false;
	cursor->at++;
	return true;
}

static inline bool cursor_at_number(struct cursor *cursor)
{
	char c = cursor_peek(cursor);

	return c == '-' || is_digit(c);
}

/* Inside an array or object: goes to the next item, or past the closing bracket and gives false. */
bool cursor_next(struct cursor *cursor);
/* Takes the next value as it is written. It is empty only at the end of the text. */
struct span cursor_take(struct cursor *cursor);
/* Takes a member's name as it is written, quotes included, and the colon. */
struct span cursor_take_key(struct cursor *cursor);
/* Takes the next value if it is null. */
bool cursor_accept_null(struct cursor *cursor);

/* Sets `out` to the next value, which must be a string. */
int cursor_read_string(struct cursor *cursor, struct buffer *out, struct error *err);
/* The same, but a number is taken as its text. */
int cursor_read_id(struct cursor *cursor, struct buffer *out, struct error *err);
/* Reads a whole number that is not negative. One past `most` is taken as `most`. */
int cursor_read_count(struct cursor *cursor, size_t most, size_t *out, struct error *err);
/* Reads a string that must be one of `names`, and gives its index. */
int cursor_read_choice(struct cursor *cursor, const char *const *names, size_t count,
		       struct error *err);

/*
 * A member that an object may have. `read` takes the value, and sees null only with `takes_null`.
 */
struct member {
	const char *name;
	int (*read)(struct cursor *cursor, void *target, struct error *err);
	bool takes_null;
};

/*
 * Reads an object. Refuses a member that is repeated or not among the `count` (at most 32), and
 * puts the member's name before the message of a `read` that fails.
 */
int cursor_read_object(struct cursor *cursor, const struct member *members, size_t count,
		       void *target, struct error *err);
