/*
 * Metadata in canonical form, and as extended attributes. `metadata` is a canonical object or
 * absent, and keys come without "user.".
 */
#pragma once

#include "index/base/json_tree.h"

/* Sets `out` to the canonical form of an object, or to absent if that has no values. */
int metadata_parse(struct span json, struct buffer *out, struct error *err);
/* The same for an object that is parsed already. */
int metadata_from_tree(json_t *object, struct buffer *out, struct error *err);

/*
 * Sets the keys that the object `patch` has, and removes those for which it has null. A failure
 * changes nothing.
 */
int metadata_merge(struct buffer *metadata, struct span patch, struct error *err);

/* Appends each key and a NUL. No key holds one. */
int metadata_keys(struct span metadata, struct buffer *out, struct error *err);
/* Appends the value: JSON, or a bare string unless that would parse. ENODATA if there is none. */
int metadata_get(struct span metadata, const char *key, struct buffer *out, struct error *err);
/*
 * Takes a value that parses as JSON as that, and any other as a string. An absent one removes the
 * key, if it is there. A failure changes nothing.
 */
int metadata_set(struct buffer *metadata, const char *key, struct span value, struct error *err);
