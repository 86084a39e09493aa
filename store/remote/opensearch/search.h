/* Searching, listing, counting and browsing, as the operations of struct backend. */
#pragma once

#include "store/remote/opensearch/cluster.h"

int cluster_retrieve(struct collection *collection, const struct retrieval *retrieval,
		     struct error *err);
int cluster_count(struct collection *base, struct record_scope scope, uint64_t *out,
		  const struct cancel *cancel, struct error *err);
int cluster_browse(struct collection *collection, const struct browse *browse,
		   struct browse_page *page, const struct cancel *cancel, struct error *err);
