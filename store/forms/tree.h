/* Parsing JSON with Jansson, in bounded memory and with errors that quote no value. */
#pragma once

#include "index/base/json_tree.h"

/* Takes any one value. The caller finishes `tree`, after a failure too. */
int json_tree_load(struct span json, struct json_tree *tree, struct error *err);

static inline struct span json_tree_string(const json_t *string)
{
	return (struct span){json_string_value(string), json_string_length(string)};
}
