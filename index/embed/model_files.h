/* Reading the files of a model folder, and the members of those that are JSON. */
#pragma once

#include "index/base/bytes.h"

#include <jansson.h>

bool model_file_exists(int dir, const char *name);
int model_file_read(int dir, const char *name, struct buffer *content, struct error *err);
/* A missing file leaves *out NULL, in which Jansson finds no members. All numbers are reals. */
int model_file_read_json(int dir, const char *name, json_t **out, struct error *err);

/* The member, or `otherwise` if it is absent or of another type. */
bool member_flag(json_t *object, const char *name, bool otherwise);
const char *member_text(json_t *object, const char *name, const char *otherwise);
/* The same for a whole number from `least` to `most`. */
size_t member_count(json_t *object, const char *name, size_t least, size_t most, size_t otherwise);
bool member_is(json_t *object, const char *name, const char *text);

/* Whether `text` is in a list that ends in NULL. */
bool text_is_among(const char *text, const char *const *list);

/* Fails with "WHAT "NAME" is not supported". */
int model_unsupported(struct error *err, const char *what, const char *name);
