/* Comparing a record with its copy in a store that does not keep the last bits of numbers. */
#pragma once

#include "index/base/bytes.h"

/* Whether two records, as JSON, differ by no more than that. False if either cannot be read. */
bool records_are_same_but_for_rounding(struct span a, struct span b);
