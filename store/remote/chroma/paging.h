/* Asking the server for pages of records: by their ids, or one after another. */
#pragma once

#include "store/remote/chroma/page.h"

/* What to ask for. */
struct selection {
	struct chroma_collection *collection;
	unsigned parts;	   /* within PART_ALL */
	struct span where; /* members of a request, each with a comma after it; may be absent */
	const struct cancel *cancel;
};

/* Sends `members`, each with a comma after it, to `get` or `query`. */
int page_fetch(const struct selection *selection, bool is_query, const struct buffer *members,
	       struct page **out, struct error *err);
/* Those of up to RECORDS_PER_REQUEST ids, which may repeat, that exist; in any order. */
int page_fetch_ids(const struct selection *selection, const struct span *ids, size_t count,
		   struct page **out, struct error *err);

/*
 * Fetches a page on which a walk goes on after a bookmark, and sets *next to the index at which it
 * does. That is below page_walk_end unless the page is the last.
 */
int page_fetch_after(const struct selection *selection, const struct bookmark *after,
		     struct page **out, size_t *next, struct error *err);
/* The rows from this one on are anchors for the next page, which gives them again. */
size_t page_walk_end(const struct page *page);
struct bookmark page_bookmark(const struct page *page, size_t index);

/* Returns 0 to go on. Anything else ends the walk, and is its result. */
typedef int row_visitor(void *context, const struct page_row *row, struct error *err);

/* Visits once each record that is in the selection throughout, in the order of insertion. */
int selection_walk(const struct selection *selection, row_visitor *visit, void *context,
		   struct error *err);
/* The same for the records that our own filter matches among some ids, in any order. */
int scope_walk(struct chroma_collection *collection, struct record_scope scope, unsigned parts,
	       row_visitor *visit, void *context, const struct cancel *cancel, struct error *err);
/* The parts that filter_match needs. The filter may be NULL. */
unsigned filter_parts(const struct filter *filter);
int filter_match_row(const struct filter *filter, const struct page_row *row, struct error *err);
