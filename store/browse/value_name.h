/* How a value of metadata is shown, and named in by/. Each `json` is one canonical scalar. */
#pragma once

#include "index/base/bytes.h"

/* Appends a string bare, unless it is empty or would parse as JSON, and anything else as it is. */
void value_add_text(struct buffer *out, struct span json);
/* The reverse: sets `json` from such a text. Returns 1, or 0 if it stands for no scalar. */
int value_from_text(struct span text, struct buffer *json, struct error *err);
/* Appends "LOW to HIGH" for two numbers, with long fractions rounded, or one if they are equal. */
void range_add_text(struct buffer *out, struct span low, struct span high);
