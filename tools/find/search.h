/* The requests of `find` and `mcp`. The caller releases each result. */
#pragma once

#include "tools/find/search_scope.h"

#include <jansson.h>

/* Which records, within a scope. The members are borrowed, and may be NULL. */
struct restriction {
	json_t *where;
	/* An array of patterns as in a .gitignore, for paths below the scope. A ! leaves out. */
	json_t *globs;
};

struct search {
	struct span words;
	const char *mode; /* NULL for hybrid, or for keyword in a collection with no embedder */
	json_int_t k, passages;
	struct restriction restriction;
};

bool search_is_mode(const char *name);
/* Each hit has `id`, `score`, `line`, `end_line` and `snippet`, and perhaps `uri` and `metadata`.
 */
int search_run(const struct search_scope *scope, const struct search *search, json_t **hits,
	       struct error *err);
/* At most `k` records from `offset`, by id, with their `uri` and `metadata`. */
int search_list(const struct search_scope *scope, const struct restriction *restriction,
		json_int_t offset, json_int_t k, json_t **records, struct error *err);
/* The record with its `document` too. ENOENT if the scope has none of that id. */
int search_fetch(const struct search_scope *scope, struct span id, json_t **record,
		 struct error *err);

/* Whether sync made the record from a PDF, so that its lines are pages. */
bool record_has_pages(const json_t *record);
/*
 * Whether the record is of a file in the scope's synced folder. If so, `path` is set to that
 * file's whole path.
 */
bool record_file_path(const struct search_scope *scope, const json_t *record, struct buffer *path);
/* Whether that file is gone, or has another size or time than when it was synced. */
bool record_is_stale(const json_t *record, const char *path);
