/* Steps through the members of a JSON object that is in memory, and has passed json_scan_check. */
#pragma once

#include "store/format/json/cursor.h"

struct json_member {
	struct span name; /* as it is written, without its quotes */
	struct span value;
};

/* A cursor before the first member. It is at the end if the value is not an object. */
static inline struct cursor json_members_of(struct span value)
{
	struct cursor cursor = cursor_of(value);

	if (!cursor_accept(&cursor, '{'))
		cursor.at = cursor.end;
	return cursor;
}

static inline bool json_members_next(struct cursor *cursor, struct json_member *member)
{
	if (!cursor_next(cursor))
		return false;

	struct span key = cursor_take_key(cursor);
	member->name = (struct span){key.data + 1, key.size - 2};
	member->value = cursor_take(cursor);
	return true;
}
