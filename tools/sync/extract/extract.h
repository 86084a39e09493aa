/*
 * vecfs-extract: the text of a document. It is a program of its own so that sync can limit its time
 * and memory, and so that other commands do not wait for its libraries to load.
 *
 *     vecfs-extract docx|odt|html|ipynb [ENCODING] < FILE > TEXT
 */
#pragma once

#include "index/base/bytes.h"

/* The exit status when the file is at fault. Standard error then has the reason. */
#define EXTRACT_REFUSED 3

/* Each appends UTF-8 to `text`. `encoding` may be NULL. A message is a reason to skip the file. */
int extract_html(struct span file, const char *encoding, struct buffer *text, struct error *err);
int extract_notebook(struct span file, const char *encoding, struct buffer *text,
		     struct error *err);
int extract_docx(struct span file, const char *encoding, struct buffer *text, struct error *err);
int extract_odt(struct span file, const char *encoding, struct buffer *text, struct error *err);
