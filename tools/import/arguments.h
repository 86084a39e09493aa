/* The command line of vecfs import. */
#pragma once

#include "tools/import/reader/reader.h"

#define ARGUMENTS_RUN (-1)

struct import_arguments {
	const char *collection;
	char **files;
	size_t file_count;
	struct read_options read;
	const char *ids, *id_prefix, *vectors;
	bool replace, skip_bad;
};

/* Returns ARGUMENTS_RUN, or the exit status once it has printed the help or the mistake. */
int import_arguments_parse(struct import_arguments *arguments, int argc, char **argv);
void import_arguments_finish(struct import_arguments *arguments);
