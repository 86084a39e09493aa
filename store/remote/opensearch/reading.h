/* Getting and scanning records, through a few windows of rows that were read ahead. */
#pragma once

#include "store/remote/opensearch/cluster.h"

int cluster_get(struct collection *base, const struct record_key *keys, size_t count,
		unsigned parts, struct stored_record *out, struct error *err);
int cluster_scan(struct collection *base, const struct record_scan *scan, struct record_page *page,
		 struct error *err);
void windows_finish(struct cluster_store *store);
