/* Jansson's parser, made safe against a failed allocation and bounded in memory. */
#pragma once

#include "index/base/bytes.h"

#include <jansson.h>

struct tree_block;

/* Starts as {0}. The values are for reading: never change one or its reference count. */
struct json_tree {
	json_t *root;
	struct tree_block *blocks;
};

/*
 * As json_loadb, within `budget` bytes. Gives -EINVAL with `cause` filled, -EFBIG or -ENOMEM. The
 * caller finishes `tree`, after a failure too.
 */
int json_tree_parse(struct span json, size_t flags, size_t budget, struct json_tree *tree,
		    json_error_t *cause);
void json_tree_finish(struct json_tree *tree);
