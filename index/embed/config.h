/* One entry of the `embedders=` file: where an embedder's vectors come from. */
#pragma once

#include "index/embed/embeddings.h"

#include <jansson.h>

#define MIN_WINDOW_TOKENS 16
#define MAX_WINDOW_TOKENS 8192
#define MAX_BATCH_SIZE 256

/*
 * It has a path or a url, or neither for a model that is pulled. Strings are owned, absent ones are
 * NULL, and paths absolute.
 */
struct embedder_config {
	char *path;
	char *url, *model, *key_env, *key_file;
	size_t max_tokens;	    /* 0 for the embedder's own */
	char *prefixes[TEXT_ROLES]; /* NULL for the model's own */
	size_t dimensions;	    /* 0 for the model's own */
	bool keeps_length;	    /* "normalize": false */
	bool trusts_vectors;	    /* "check_vectors": false */
	size_t batch_size;	    /* the most texts at a time; 0 if a folder has no such limit */
	long timeout_ms, patience_ms;
};

/*
 * Relative paths start from `folder`. Messages quote no value, since it might be a key. The config
 * starts as {0}, and the caller finishes it after a failure too. An entry for a model that
 * `can_be_pulled` needs neither a path nor a url.
 */
int embedder_config_parse(json_t *entry, const char *folder, bool can_be_pulled,
			  struct embedder_config *config, struct error *err);
void embedder_config_finish(struct embedder_config *config);
