/* The pages of records that a store keeps for a moment, and fetching the next one ahead. */
#pragma once

#include "store/remote/chroma/paging.h"

uint64_t cache_changes_of(struct chroma_collection *collection);
/* `changes` is the collection's from before the page was asked for. */
void cache_keep_page(struct chroma_collection *collection, uint64_t changes, struct page *page,
		     bool is_window);
/* Drops the pages that are kept of a collection, or of all for 0. Hold the lock. */
void pages_forget(struct chroma_store *store, uint64_t collection);
/* Ends any fetching ahead, for a store that is closing. */
void cache_stop(struct chroma_store *store);

/* Returns 1 if a fresh page tells, and then fills `out` if the record exists. */
int cache_get(struct chroma_collection *collection, struct span id, unsigned parts,
	      struct stored_record *out, struct error *err);
/* The same, but it first fetches a window if the id is the next in the order of a listing. */
int cache_get_in_order(struct chroma_collection *collection, struct span id, unsigned parts,
		       struct stored_record *out, struct error *err);
/* As page_fetch_after, but a scan goes on in the window that it was in, however old that is. */
int cache_find_window(const struct selection *selection, const struct bookmark *after,
		      struct page **out, size_t *next, struct error *err);
