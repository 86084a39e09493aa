/*
 * Words the refusal of JSON that is not a record, but holds records. What is found here is only
 * ever suggested: the user settles it with --records.
 */
#pragma once

#include "tools/import/reader/reader.h"

/* Whether an object has at least `least` members, and each is a vector. */
bool json_is_vector_map(struct span value, size_t least);
/* `value` failed as a record. If its layout is the likelier cause, this replaces the message. */
void json_advise(struct span value, const struct read_options *options, struct error *err);
