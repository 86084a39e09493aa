/* The back ends that keep a store on a server. store_open chooses one by the address. */
#pragma once

#include "store/store.h"

/*
 * Sets *out to the back end for an address, or fails with EINVAL and a message that does not
 * quote it.
 */
int remote_choose_backend(const char *address, const struct backend **out, struct error *err);

extern const struct backend chroma_backend;
extern const struct backend opensearch_backend;
