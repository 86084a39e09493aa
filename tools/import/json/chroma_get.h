/* Reads what Chroma's get() returns, saved as JSON: one array for each part of the records. */
#pragma once

#include "tools/import/reader/reader.h"

/* 1 if the input is that, and 0 if not. May make the input seekable. */
int chroma_get_detect(struct input *input, struct error *err);
/* Takes any number of results, one after another. */
int chroma_get_read(struct input *input, const struct read_options *options,
		    struct row_handler *handler, struct error *err);
