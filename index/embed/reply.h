/* Checking what an endpoint answered. Messages never quote it: it may echo the text or the key. */
#pragma once

#include "index/embed/embeddings.h"

/* Puts the reply's `count` vectors, in the order of the request, at `first` and after. Else EIO. */
int embeddings_parse_reply(struct span body, size_t first, size_t count, struct embeddings *vectors,
			   struct error *err);
