/* Answering many requests together, on all the processors. */
#pragma once

#include "store/format/request.h"
#include "store/local/state/state.h"

/* Appends the answers in the order of the requests. `count` is that of all their subjects. */
int round_answer(struct collection *collection, const struct request *requests, size_t count,
		 const struct cancel *cancel, struct buffer *out, struct error *err);
