/* The YAML between two lines of --- at the top of a note. */
#pragma once

#include "index/base/bytes.h"

#include <jansson.h>

/*
 * Sets a member of `metadata` for each key whose value is a scalar or a list of scalars. A text
 * with no front matter sets none. After EINVAL, for YAML that cannot be read, none is set either.
 */
int front_matter_read(struct span text, json_t *metadata, struct error *err);
