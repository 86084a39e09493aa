/* A collection's index: making it, refreshing it, and reading rows from it whole or not at all. */
#pragma once

#include "store/remote/opensearch/catalogue_io.h"
#include "store/remote/opensearch/row.h"

#define PAGE_ROWS_MAX 2048
#define MATCH_ALL_QUERY "{\"match_all\":{}}"

/* Makes what a copy of the catalogue needs for its records. Returns 1 if that changed the copy. */
int index_prepare(struct cluster_collection *collection, struct catalogue *copy, struct error *err);
/* Makes the index refuse writes, or take them again. */
int index_set_frozen(struct cluster_collection *collection, bool is_frozen, struct error *err);
int index_delete(struct cluster_collection *collection, struct error *err);
/* As cluster_fail, but ENOENT if the index went with its collection. */
int index_fail(struct cluster_collection *collection, const struct remote_reply *reply,
	       struct span json, struct error *err);

/*
 * Lets searches see this mount's writes, and the others' up to `seconds` ago. Returns 1, or 0 if
 * there is no index yet. `out` may be NULL.
 */
int index_refresh(struct cluster_collection *collection, double seconds, struct freshness *out,
		  struct error *err);
/* The reply of all the shards to a search. Refresh first. */
int index_search(struct cluster_collection *collection, const struct buffer *body,
		 bool needs_global_scores, struct remote_reply *reply, struct error *err);
/* As of `seconds` ago at most. */
int index_count(struct cluster_collection *collection, double seconds, struct totals *out,
		struct error *err);

/* A record's document has its file name as its id. */
struct lookup {
	struct record_key key;
	struct revision revision; /* its term is 0 if there is no such record */
	struct row row;
};

/* Reads whole rows as they are now, refreshed or not. The index must exist. */
int index_get(struct cluster_collection *collection, struct lookup *const *lookups, size_t count,
	      struct arena *arena, struct error *err);

struct row_search {
	struct span query, sort; /* as JSON; an absent sort is by id */
	struct span after;	 /* may be absent: where the page before ended, as JSON */
	unsigned fields;
	size_t size;
	bool needs_global_scores;
};

struct found_row {
	struct row row;
	struct span sort; /* its place, as a JSON array */
};

/* Starts as {0}. */
struct row_page {
	struct found_row *rows;
	size_t count;
	struct arena memory;
};

static inline void row_page_finish(struct row_page *page)
{
	arena_finish(&page->memory);
	*page = (struct row_page){0};
}

/* Fills an empty page. It is the last if it has fewer rows than were asked for. */
int index_read_page(struct cluster_collection *collection, const struct row_search *search,
		    struct row_page *page, struct error *err);
/* How many rows to ask for after this page, so that pages grow, but not past some megabytes. */
size_t next_page_size(const struct row_page *page);

/* Returns 1 to stop, or 0 to go on. The row lasts for the call. */
typedef int row_visitor(void *context, const struct found_row *found, struct error *err);
/* Goes through all the pages. It tries `filter`, unless that is NULL, on each row. */
int index_walk(struct cluster_collection *collection, struct row_search search,
	       const struct filter *filter, row_visitor *visit, void *context, struct error *err);
