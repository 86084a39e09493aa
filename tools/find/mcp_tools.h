/* What `vecfs mcp` offers: search, read and list. Each only reads, and only from a collection. */
#pragma once

#include "index/base/bytes.h"

#include <jansson.h>

/* `scopes` is an object: for each name that a client may give as `collection`, a path. */

/* Sets *out to the array that `tools/list` gives. */
int mcp_tools_describe(json_t *scopes, json_t **out, struct error *err);
/* Sets *result to an object. ENOSYS if there is no such tool; any other failure is the tool's. */
int mcp_tools_call(json_t *scopes, const char *name, json_t *arguments, json_t **result,
		   struct error *err);
