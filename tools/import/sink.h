/* Streams records into a collection's `import` file, in batches. */
#pragma once

#include "tools/import/reader/reader.h"

struct sink {
	/* Told of a record that the daemon refused, with its id as JSON. Returns 0 to go on. */
	int (*refused)(void *context, const struct location *location, struct span id,
		       struct error *err);
	void *context;
	int collection;	  /* borrowed */
	const char *file; /* in .live/; NULL for `import` */
	uint64_t kept;

	int fd; /* starts as -1 */
	uint64_t handle_lines;
	struct buffer batch, entries;
	size_t text_size; /* in the batch, waiting to be embedded */
};

/* The record has an id. Its metadata is any JSON object, or empty. */
int sink_add(struct sink *sink, const struct record *record, const struct location *location,
	     struct error *err);
/* The same for a whole line, with its line break. `id` is the part of it that is the id. */
int sink_add_line(struct sink *sink, struct span line, struct span id, struct error *err);
/* Returns once the daemon has taken or refused all that was added. A failure drops the rest. */
int sink_flush(struct sink *sink, struct error *err);
/* Forgets the records that have not been sent. */
void sink_drop(struct sink *sink);
/* Flushes, and makes the records durable. */
int sink_sync(struct sink *sink, struct error *err);
void sink_finish(struct sink *sink);
