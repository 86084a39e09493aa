/* Parsing JSON with Jansson, in bounded memory and with errors that quote no value. */
#pragma once

#include "index/base/json_tree.h"

/* Starts as {0}. */
struct json_tree {
	json_t *root;
};

static inline void json_tree_finish(struct json_tree *tree)
{
	json_decref(tree->root);
	tree->root = NULL;
}

/* Takes any one value. The caller finishes `tree`, after a failure too. */
int json_tree_load(struct span json, struct json_tree *tree, struct error *err);

static inline struct span json_tree_string(const json_t *string)
{
	return (struct span){json_string_value(string), json_string_length(string)};
}

/* Follows a list of keys. NULL if one is missing, or if the value is null. */
#define JSON_PATH(value, ...) json_follow(value, (const char *const[]){__VA_ARGS__, NULL})

static inline json_t *json_follow(const json_t *value, const char *const *keys)
{
	while (*keys)
		value = json_object_get(value, *keys++);
	return json_is_null(value) ? NULL : (json_t *)value;
}
