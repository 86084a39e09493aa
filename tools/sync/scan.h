/* Walks a folder for the regular files that are neither hidden nor ignored. It follows no link. */
#pragma once

#include "tools/sync/scope.h"
#include "tools/sync/source_file.h"

#define IGNORE_FILE ".vecfsignore"

struct scan_options {
	bool takes_hidden;
	struct span excludes; /* patterns, a line each */

	/* Unless NULL, is told of each directory before it is read. Its path is "" or ends in "/".
	 */
	int (*enter)(void *context, const char *path, int fd, struct error *err);
	void *context;
};

/* Paths are below the folder. A function that fails ends the scan. */
struct scan_handler {
	int (*file)(void *context, const char *path, const struct stat *st, struct error *err);
	/* For a file or a directory that cannot be read. The scan goes on without it. */
	void (*unreadable)(void *context, const char *path, const struct error *cause);
	void *context;
	const struct cancel *cancel;
};

/* Fails if the folder itself cannot be read, or the rules cannot be applied. */
int scan_folder(const struct source_folder *source, const struct scan_options *options,
		const struct scope *scope, const struct scan_handler *handler, struct error *err);
