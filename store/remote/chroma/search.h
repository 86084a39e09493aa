/* The operations of struct backend that search. */
#pragma once

#include "store/backend.h"

int chroma_retrieve(struct collection *collection, const struct retrieval *retrieval,
		    struct error *err);
int chroma_fetch(struct collection *collection, struct hit *hits, size_t count, unsigned parts,
		 size_t bytes, struct arena *arena, const struct cancel *cancel, struct error *err);
