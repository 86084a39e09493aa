/*
 * Gathers the frames that a transaction appends to the -wal file, and writes them in one call.
 * SQLite makes two small writes of each frame, which cost the kernel three times as much.
 *
 * The frame that commits is never kept back, so nothing that is committed waits here, and only the
 * connection that wrote the others can ask for them.
 */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

#define FRAME_HEADER_BYTES 24

/* Starts as {0}. */
struct frame_buffer {
	char *data;
	int size;
	sqlite3_int64 offset; /* of `data` in the file */
	sqlite3_int64 end;    /* of all that it was given since the file was last cut */
	bool commits;	      /* the latest header is that of a commit */
};

/* As xWrite. A failure also loses the frames that were waiting, and fails their transaction. */
int frame_buffer_write(struct frame_buffer *buffer, sqlite3_file *file, const void *data, int size,
		       sqlite3_int64 offset);
/* Returns false if those bytes are not waiting here. */
bool frame_buffer_read(const struct frame_buffer *buffer, void *data, int size,
		       sqlite3_int64 offset);
/* For when the file is cut or closed. What still waits then was rolled back, and is dropped. */
void frame_buffer_clear(struct frame_buffer *buffer);
