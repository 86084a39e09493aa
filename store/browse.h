/*
 * What a person browses a collection with: by/, summary and map.svg. Nothing is kept between calls.
 * The rules of store.h apply.
 */
#pragma once

#include "store/format/filter/filter.h"
#include "store/store.h"

/* The unlisted names in by/KEY/VALUE/. Any other leading dot there is escaped. */
#define BY_AND ".and"
#define BY_FIND ".find"

/*
 * In these, `path` is a directory below by/: "" or "KEY" or "KEY/VALUE", and after that "/.and"
 * with the same again. So it holds keys, values or records.
 */

/* Sets `names` to each name in it and a NUL. */
int by_list(struct collection *collection, const char *path, const struct cancel *cancel,
	    struct buffer *names, struct error *err);
/* ENOENT unless it has this name. A value may be spelled in another way, such as 2.0 for 2. */
int by_lookup(struct collection *collection, const char *path, const char *name,
	      const struct cancel *cancel, struct error *err);
/* The filter for its records, which the caller destroys. */
int by_make_filter(struct collection *collection, const char *path, const struct cancel *cancel,
		   struct filter **out, struct error *err);

/* Each appends the whole file. `title` is what the collection is called there. */
int summary_render(struct collection *collection, struct span title, const struct cancel *cancel,
		   struct buffer *out, struct error *err);
int map_render(struct collection *collection, struct span title, const struct cancel *cancel,
	       struct buffer *out, struct error *err);
