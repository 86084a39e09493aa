/* A file that is written whole or not at all: it has another name until it is committed. */
#pragma once

#include "index/base/bytes.h"

/* Starts as {.fd = -1}. */
struct output_file {
	const char *path;
	int fd;
	struct buffer temporary; /* absent for what is written in place */
	struct buffer pending;	 /* add to this, and flush it */
};

/* Standard output, which is "-", and a link, a device or a pipe are written in place. */
int output_file_open(struct output_file *file, const char *path, struct error *err);
int output_file_flush(struct output_file *file, struct error *err);
/* Flushes it, makes it durable, and gives it its name. */
int output_file_commit(struct output_file *file, struct error *err);
/* Removes it, unless it was committed. */
void output_file_finish(struct output_file *file);
