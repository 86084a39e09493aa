/* One entry of the `embedders=` file: where an embedder's vectors come from. */
#pragma once

#include "index/base/bytes.h"

#include <jansson.h>

#define MIN_WINDOW_TOKENS 16
#define MAX_WINDOW_TOKENS 8192

/* It has either a path or a url. Strings are owned, absent ones are NULL, and paths absolute. */
struct embedder_config {
	char *path;
	char *url, *model, *key_env, *key_file;
	size_t max_tokens; /* 0 for the embedder's own */
	size_t batch_size;
	long timeout_ms;
};

/*
 * Relative paths start from `folder`. Messages quote no value, since it might be a key. The config
 * starts as {0}, and the caller finishes it after a failure too.
 */
int embedder_config_parse(json_t *entry, const char *folder, struct embedder_config *config,
			  struct error *err);
void embedder_config_finish(struct embedder_config *config);
