/* What can be told of a stored record without its checksums, which format 1 lacks. */
#pragma once

#include "store/format/record.h"

/* EINVAL unless it is a record that could have been written, with a file of `size` bytes. */
int record_check_content(const struct record *record, uint64_t size, struct error *err);
