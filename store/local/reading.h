/* The operations of backend.h that only read the tables. Each begins and ends one reader. */
#pragma once

#include "store/records.h"

int local_get_entry(struct store *store, struct address address, struct entry_parts parts,
		    struct entry *out, struct error *err);
int local_first_entry(struct store *store, struct entry_range range, bool from_end,
		      struct entry *out, struct buffer *name, struct error *err);
int local_get(struct collection *collection, const struct record_key *keys, size_t count,
	      unsigned parts, struct stored_record *out, struct error *err);
int local_scan(struct collection *collection, const struct record_scan *scan,
	       struct record_page *page, struct error *err);
int local_find_vector(struct collection *collection, const struct digest *digest, size_t dimension,
		      float *out, struct error *err);
int local_read_log(struct collection *collection, uint64_t seq, size_t limit, struct log_page *page,
		   struct error *err);
