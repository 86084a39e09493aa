/*
 * The latest answers of files such as search/WORDS. Reading one takes a stat or two and an open,
 * and each needs the whole answer, so this lets them share one search.
 */
#pragma once

#include "fs/inode/call.h"

struct answer_cache *answer_cache_create(void);
void answer_cache_destroy(struct answer_cache *answers);

/*
 * Appends the answer for the call's node, if its collection has not changed since it was kept.
 * `key` stands for all else that the answer depends on, such as the node's name.
 */
bool answer_cache_find(struct call *call, const char *key, struct buffer *out);
/* Sets the empty `out` to the kept answer, or to what `render` makes, which is then kept. */
int answer_cache_render(struct call *call, const char *key,
			int (*render)(struct call *call, struct buffer *out), struct buffer *out);
