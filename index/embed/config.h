/* One entry of the `embedders=` file: where an embedder's vectors come from. */
#pragma once

#include "index/base/bytes.h"

#include <jansson.h>

#define WINDOW_LEAST 16
#define WINDOW_MOST 8192

/* It has either a path or a url. Strings are owned, absent ones are NULL, and paths absolute. */
struct source {
	char *path;
	char *url, *model, *key_env, *key_file;
	size_t max_tokens; /* 0 for the embedder's own */
	size_t batch_size;
	long timeout_ms;
};

/*
 * Relative paths start from `folder`. Messages quote no value, since it might be a key. Finish the
 * source, which starts as {0}, after a failure too.
 */
int source_parse(json_t *entry, const char *folder, struct source *source, struct error *err);
void source_finish(struct source *source);
