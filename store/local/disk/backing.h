/*
 * What all the connections to one database file share: a read-only mapping of it, and the disk
 * space set aside for its growth.
 */
#pragma once

#include "index/base/error.h"

#include <stddef.h>
#include <stdint.h>

struct backing;

int backing_create(const char *path, bool writable, struct backing **out, struct error *err);
/* Only after every connection has closed: closing a descriptor drops the process's locks. */
void backing_destroy(struct backing *backing);

/* The address of a page in the file, or NULL if it has to be read instead. */
void *backing_page(struct backing *backing, int64_t offset, size_t size);
/*
 * Whether a mapped page could not be read. From then on no page is handed out, and those that were
 * may read as zeros, so whoever read one must throw the result away.
 */
bool backing_has_faulted(const struct backing *backing);

enum file_state {
	FILE_IN_PLACE,
	FILE_REMOVED,
	FILE_REPLACED,
	FILE_CUT_SHORT, /* this one is for good */
};

/* What another program has done to the file, which should be at `name`. */
enum file_state backing_check(struct backing *backing, int dir_fd, const char *name);

/* Makes sure that the file can grow to `size` without asking the disk for more. */
bool backing_allocate(struct backing *backing, int64_t size);

int64_t backing_size(const struct backing *backing);
void backing_note_written(struct backing *backing, int64_t end);
/* Call it before the file shrinks. */
void backing_note_truncated(struct backing *backing, int64_t size);
