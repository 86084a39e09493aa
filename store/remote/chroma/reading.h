/* The operations of struct backend that get, scan, count and browse records. */
#pragma once

#include "store/remote/chroma/state.h"

int chroma_get(struct collection *base, const struct record_key *keys, size_t count, unsigned parts,
	       struct stored_record *out, struct error *err);
int chroma_expect_reads(struct collection *collection, const struct span *ids, size_t count,
			struct error *err);
int chroma_scan(struct collection *base, const struct record_scan *scan, struct record_page *page,
		struct error *err);
int chroma_count(struct collection *base, struct record_scope scope, uint64_t *out,
		 const struct cancel *cancel, struct error *err);
int chroma_browse(struct collection *base, const struct browse *browse, struct browse_page *page,
		  const struct cancel *cancel, struct error *err);

/* Asks the server how many records there are, and notes it. */
int collection_count_now(struct chroma_collection *collection, uint64_t *out,
			 const struct cancel *cancel, struct error *err);
