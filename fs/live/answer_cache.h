/*
 * The latest answers of search/ and similar/. Reading one takes a stat or two and an open, and
 * each needs the whole answer, so this lets them share one search.
 */
#pragma once

#include "fs/inode/call.h"

struct answers *answers_create(void);
void answers_destroy(struct answers *answers);

/* Appends the answer for the call's node, if its collection has not changed since it was kept. */
bool answers_find(struct call *call, struct buffer *out);
void answers_keep(struct call *call, struct span text);
