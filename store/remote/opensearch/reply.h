/* Reading OpenSearch's JSON in place, and base64. Whatever is missing reads as absent. */
#pragma once

#include "index/base/arena.h"
#include "store/format/json/cursor.h"

/* Moves from before an object to the value at a path, such as "hits.total". False if none. */
bool reply_enter(struct cursor *cursor, const char *path);
/* That value, as it is written. */
struct span reply_at(struct span json, const char *path);
/* The same as a whole number that is not negative, or else -1. */
int64_t reply_count(struct span json, const char *path);
/* Whether the value at the path is written as `text`. */
bool reply_is(struct span json, const char *path, const char *text);
/* A cursor inside the array at the path, for cursor_next. It is at its end if there is none. */
struct cursor reply_items(struct span json, const char *path);
/* Whether every shard gave its whole answer to a search. */
bool reply_is_whole(struct span json);

/* Appends bytes as a JSON string in base64. */
void json_add_base64(struct buffer *out, struct span bytes);
/* Decodes such a string, or an array that starts with one. The result is aligned for floats. */
int reply_decode(struct span json, struct arena *arena, struct span *out, struct error *err);

#define fail_reply(err, what)                                                                      \
	error_set(err, EIO, "the OpenSearch cluster sent %s that vecfs cannot read", what)
