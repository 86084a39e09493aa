/* Refuses what is not UTF-8 at the write that brings it. The store checks the whole again. */
#pragma once

#include "store/store.h"

/* Starts as {0}. */
struct utf8_stream {
	size_t end;   /* where the latest write ended */
	size_t whole; /* where its last whole character ended */
};

/* For a write of the bytes from `start` to `end` of `data`. It may begin or end in a character. */
int utf8_stream_check(struct utf8_stream *check, const char *data, size_t start, size_t end,
		      struct error *err);
