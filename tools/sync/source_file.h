/* Making the record of one file. */
#pragma once

#include "store/format/record.h"

#include <sys/stat.h>

/* The folder that is synced. */
struct source_folder {
	const char *path;     /* canonical */
	int fd;		      /* borrowed */
	const char *encoding; /* of text that is not UTF-8 and has no mark, or NULL */
};

/* Returns a descriptor for reading, and fills `st`. ENOENT if the path is no regular file now. */
int source_file_open(const struct source_folder *source, const char *path, struct stat *st,
		     struct error *err);
/* Whether the file is left out without a word: it is not text, and its name does not say so. */
bool source_file_is_binary(const struct source_folder *source, const char *path, int fd);
/*
 * Fills a record that has no vectors yet. The caller finishes it, after a failure too. EINVAL if
 * the file is at fault, and the message is then the reason to skip it.
 */
int source_file_read(const struct source_folder *source, const char *path, int fd,
		     const struct stat *st, struct record *record, struct error *err);
