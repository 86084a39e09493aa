/* Canonical JSON output. */
#pragma once

#include "index/base/bytes.h"

/* A quoted string. The text is valid UTF-8. */
void json_add_string(struct buffer *out, struct span text);
void json_add_count(struct buffer *out, uint64_t count);
/* The shortest form that reads back to the same bits. */
void json_add_float(struct buffer *out, float value);
/* The same for a double, always with a point or an exponent. */
void json_add_double(struct buffer *out, double value);
/* An array of json_add_float. */
void json_add_vector(struct buffer *out, const float *values, size_t count);

/* The number of bytes that json_add_string and json_add_vector append. */
size_t json_string_size(struct span text);
size_t json_vector_size(const float *values, size_t count);
