/* Parsing JSON with Jansson, in bounded memory and with errors that quote no value. */
#pragma once

#include "index/base/bytes.h"

#include <jansson.h>

struct tree_block;

/* Starts as {0}. The values are for reading: never change one or its reference count. */
struct tree {
	json_t *root;
	struct tree_block *blocks;
};

/* Takes any one value. The caller finishes `tree`, after a failure too. */
int tree_load(struct span json, struct tree *tree, struct error *err);
void tree_finish(struct tree *tree);

static inline struct span tree_string(const json_t *string)
{
	return (struct span){json_string_value(string), json_string_length(string)};
}
