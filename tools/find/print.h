/* The forms in which `vecfs find` shows its results. Each appends to `out`. */
#pragma once

#include "tools/find/highlight.h"
#include "tools/find/results.h"

struct print_options {
	bool has_headings;		 /* as ripgrep has on a terminal */
	struct highlighter *highlighter; /* NULL for no colour */
	size_t context;			 /* lines on each side */
};

/*
 * The best line is first. With headings a file's lines come together, and with context in their own
 * order too.
 */
void print_lines(struct buffer *out, const struct results *results, struct print_options options);
/* Each path once. With `ends_with_nul`, no byte of it is escaped. */
void print_paths(struct buffer *out, const struct results *results, bool ends_with_nul);
void print_json(struct buffer *out, const struct results *results);
