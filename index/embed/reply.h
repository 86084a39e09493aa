/* Parsing an endpoint's reply. Messages never quote it, because it may echo the text or the key. */
#pragma once

#include "index/embed/embeddings.h"

/*
 * Stores the reply's `count` vectors from index `first` on, in the order of the request. EIO if the
 * reply is not as expected.
 */
int embeddings_parse_reply(struct span body, size_t first, size_t count, struct embeddings *vectors,
			   struct error *err);
