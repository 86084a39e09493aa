/*
 * What all the connections to one database file share: a read-only mapping of it, and the disk
 * space set aside for its growth.
 */
#pragma once

#include "index/base/error.h"

#include <stddef.h>
#include <stdint.h>

struct database_file;

int database_file_create(const char *path, bool writable, struct database_file **out,
			 struct error *err);
/* Only after every connection has closed: closing a descriptor drops the process's locks. */
void database_file_destroy(struct database_file *database_file);

/* The address of a page in the file, or NULL if it has to be read instead. */
void *database_file_page(struct database_file *database_file, int64_t offset, size_t size);
/*
 * Whether a mapped page could not be read. From then on no page is handed out, and those that were
 * may read as zeros, so whoever read one must throw the result away.
 */
bool database_file_has_faulted(const struct database_file *database_file);

enum file_state {
	FILE_IN_PLACE,
	FILE_REMOVED,
	FILE_REPLACED,
	FILE_CUT_SHORT, /* this one is for good */
};

/* What another program has done to the file, which should be at `name`. */
enum file_state database_file_check(struct database_file *database_file, int dir_fd,
				    const char *name);

/* Makes sure that the file can grow to `size` without asking the disk for more. */
bool database_file_allocate(struct database_file *database_file, int64_t size);

int64_t database_file_size(const struct database_file *database_file);
void database_file_note_written(struct database_file *database_file, int64_t end);
/* Call it before the file shrinks. */
void database_file_note_truncated(struct database_file *database_file, int64_t size);
