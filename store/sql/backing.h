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
/* Makes sure that the file can grow to `size` without asking the disk for more. */
bool backing_allocate(struct backing *backing, int64_t size);

int64_t backing_size(const struct backing *backing);
void backing_note_written(struct backing *backing, int64_t end);
void backing_note_truncated(struct backing *backing, int64_t size);
