/*
 * Reading and printing Jansson's trees, safely when an allocation fails. Use these in place of
 * json_load* and json_dump*, which then abort or silently drop bytes.
 */
#pragma once

#include "index/base/bytes.h"

#include <jansson.h>

#define JSON_TREE_UNLIMITED SIZE_MAX

/*
 * Parses as json_loadb does with these flags, in about `budget` bytes at most. The caller owns the
 * reference in *out, which is NULL after a failure. Returns -EINVAL for bad JSON, and then fills
 * `cause` unless that is NULL; -EFBIG if the budget is too small; or -ENOMEM.
 */
int json_tree_parse(struct span json, size_t flags, size_t budget, json_t **out,
		    json_error_t *cause);

/* Appends an array or an object as compact JSON. ENOMEM also if `value` is NULL. */
int json_tree_print(const json_t *value, struct buffer *out, struct error *err);
