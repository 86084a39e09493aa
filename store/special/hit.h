/* Printing one hit of an answer. */
#pragma once

#include "store/format/request.h"
#include "store/records.h"

/* The parts of its hits that a request's format shows. */
unsigned hit_parts(const struct request *request);
/* Appends one line. `query` is the number of its query in the batch. */
void hit_print(const struct hit *hit, enum answer_format format, size_t query, struct buffer *out);
