/*
 * A line of `dump` and `restore`: a record, with the attributes of its file if the store keeps any.
 *
 *   {"attributes":{"mode":420,"uid":0,"gid":0,"mtime":[SECONDS,NANOSECONDS]},"record":{...}}
 */
#pragma once

#include "index/base/bytes.h"

#include <time.h>

#define DUMP_LINE_END "}\n"

struct dump_attributes {
	bool are_known;
	uint32_t mode, uid, gid;
	struct timespec mtime;
};

/* Appends all that comes before the record. */
void dump_render_start(const struct dump_attributes *attributes, struct buffer *out);
/* Takes one whole value. *record points into it, and is left to record_parse. */
int dump_parse(struct span json, struct dump_attributes *attributes, struct span *record,
	       struct error *err);
/* The id of a record or of a log entry, as JSON. It is empty if there is none. */
struct span dump_find_id(struct span object);
