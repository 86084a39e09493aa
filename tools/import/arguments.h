/* The command line of vecfs import. */
#pragma once

#include "tools/import/reader/reader.h"

#define ARGUMENTS_RUN (-1)

struct arguments {
	const char *collection;
	char **files;
	size_t file_count;
	struct read_options read;
	const char *ids, *id_prefix;
	bool replace, skip_bad;
};

/* Returns ARGUMENTS_RUN, or the exit status once it has printed the help or the mistake. */
int arguments_parse(struct arguments *arguments, int argc, char **argv);
void arguments_finish(struct arguments *arguments);
