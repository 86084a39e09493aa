/*
 * Hits as lines of files that can be opened. A plain file is read again, so a hit is never shown on
 * a line that no longer has it.
 */
#pragma once

#include "tools/find/search.h"

struct result_file {
	const json_t *record; /* its first hit */
	struct buffer path;   /* opens from the current folder */
	struct buffer text;   /* absent if it was not needed */
	bool has_pages;
	bool is_stale; /* it has changed since it was synced */
	bool is_gone;
};

struct result {
	const json_t *hit;
	struct result_file *file;
	size_t line;	  /* from 1; the page in a PDF */
	size_t offset;	  /* of that line in the file's text */
	struct span text; /* the line, or a part of a long one */
};

/* Starts as {0}. It borrows from the hits. Both arrays are in the order of rank. */
struct results {
	struct result_file *files;
	size_t file_count;
	struct result *lines;
	size_t count;
};

struct result_options {
	bool has_absolute_paths;
	bool needs_text; /* of every file but a PDF, for context */
};

/* Leaves out hits that their files no longer have. The caller finishes it, after a failure too. */
int results_make(struct results *results, const struct search_scope *scope, const json_t *hits,
		 struct result_options options, struct error *err);
void results_finish(struct results *results);
/* A line without the space at its end, and cut to the most that is shown. */
struct span line_to_show(struct span line);
