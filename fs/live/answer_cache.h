/*
 * The latest answers of files such as search/WORDS. Reading one takes a stat or two and an open,
 * and each needs the whole answer, so this lets them share one search.
 */
#pragma once

#include "fs/inode/call.h"

struct answer_cache *answer_cache_create(void);
void answer_cache_destroy(struct answer_cache *answers);

/* Appends the answer for the call's node, if its collection has not changed since it was kept. */
bool answer_cache_find(struct call *call, struct buffer *out);
void answer_cache_add(struct call *call, struct span text);
