/* The fast path through base64. Nettle gets the rest: padding, white space and mistakes. */
#pragma once

#include "index/base/bytes.h"

/*
 * Decodes the groups of four plain digits that the text starts with, and gives how many. `out` has
 * room for three bytes a group of the whole text, and one more.
 */
size_t base64_decode_groups(struct span text, uint8_t *out);
